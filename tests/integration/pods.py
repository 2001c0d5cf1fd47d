"""Programs of a lab host, started as the pods of OpenStack-Helm's charts are: under no unit of their own name."""

import re

from gpulab.waiting import wait_for

_UNITS = "/usr/lib/systemd/system"
_WSGI_PROGRAMS = ("nova-api", "placement-api")

_LIBVIRT = """set -e
root=/opt/libvirt-pod/root
mount -t tmpfs tmpfs $root
for entry in /*; do
  if [ -L $entry ]; then cp -P $entry $root
  elif [ -d $entry ]; then mkdir $root$entry; mount --rbind $entry $root$entry; fi
done
mount --bind /opt/libvirt-pod/bin $root/usr/local/bin
mount -t tmpfs tmpfs $root/etc/mdevctl.d
echo $$ >/run/libvirtd.pid
exec chroot $root /usr/local/bin/libvirtd infinity
"""


class Pod:
    """It takes over from the program's unit. Without `has_traces`, nothing shows that it is of the charts."""

    def __init__(self, host, program, *, has_traces=True):
        self.host, self.program = host, program
        project = program.partition("-")[0]
        self._folder = f"/run/pods/{program}"
        self._unit = f"pod-{program.replace('nova-', '').replace('placement', 'pl')}"
        self.first_settings = self._settings = host.read(f"/etc/{project}/{project}.conf")
        self._secret = f"{self._folder}/{project}.conf"

        unit = host.read(f"{_UNITS}/{program}.service")
        command = re.search(r"ExecStart=(.*)", unit)[1]
        host.run(f"systemctl stop {program} && rm {_UNITS}/{program}.service")
        host.run(f"mkdir -p {self._folder} && cp -a /etc/{project} {self._folder}/etc")
        host.write(self._secret, self._settings)
        if program in _WSGI_PROGRAMS:  # with the title that uWSGI takes from the charts' settings
            command = f"""-a "{program}: uWSGI master" bash -c 'trap "kill %1; wait" TERM; {command} & wait'"""
        if has_traces:
            trace = f"{self._folder}/etc/{program}-uwsgi.ini" if program in _WSGI_PROGRAMS else "/tmp/health-probe.py"
            host.write(trace, "")
        mounts = (
            f"mount --bind {self._folder}/etc /etc/{project}\nmount --bind {self._secret} /etc/{project}/{project}.conf"
        )
        host.write(f"{self._folder}/start", f"set -e\n{mounts}\nexec {command}\n")
        start = f"ExecStart=/usr/bin/unshare --mount /bin/bash {self._folder}/start"
        host.write(f"{_UNITS}/{self._unit}.service", re.sub(r"ExecStart=.*", start, unit))

    def update_secret(self, text):
        """As the kubelet does, with a new file. The running pod keeps the one that was mounted. True if it differs."""
        if text == self._settings:
            return False
        self._settings = text
        self.host.run(["rm", self._secret])
        self.host.write(self._secret, text)
        return True

    def restart(self):
        self.host.run(["systemctl", "restart", self._unit])


def give_the_images_version(host, version):
    host.run(["mkdir", "-p", f"/var/lib/openstack/lib/python3.12/site-packages/nova-{version}.dist-info"])


def move_libvirt_into_a_pod(host):
    """The host is left without a client. The lab's libvirt has no daemon, so `sleep` stands for that."""
    host.run(
        "mkdir -p /opt/libvirt-pod/bin /opt/libvirt-pod/root /etc/libvirt/qemu && cd /opt/libvirt-pod/bin && "
        "mv /usr/bin/virsh . && cp /bin/sleep libvirtd && rm -f /usr/lib/python3/dist-packages/libvirt.py"
    )
    host.write("/opt/libvirt-pod/start", _LIBVIRT)
    host.write(
        f"{_UNITS}/pod-libvirt.service",
        "[Service]\nExecStart=/usr/bin/unshare --mount /bin/bash /opt/libvirt-pod/start\n",
    )
    host.run("systemctl start pod-libvirt")
    wait_for_process(host, "libvirtd infinity")


def wait_for_process(host, words):
    wait_for(lambda: not host.run(["pgrep", "-f", words], check=False).returncode, words)
