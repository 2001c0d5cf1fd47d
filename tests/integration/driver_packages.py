"""NVIDIA's driver in each of its formats, built with the real packaging tools. The content is the lab's imitation."""

import io
import subprocess
import tarfile
import zipfile

from gpulab.catalogue import models
from gpulab.host.boot_files import driver_modules
from gpulab.host.files import HostFile, tool

# For a host, so that apt asks no server.
WITHOUT_MIRRORS = "rm -rf /etc/apt/sources.list /etc/apt/sources.list.d/* /var/lib/apt/lists/*"
# As NVIDIA's installer does, it refuses options that it does not know, and fails where it cannot load its module.
INSTALLER = """\
#!/bin/sh
loads=yes
if [ "$1 $2" = "--extract-only --target" ]; then
  mkdir "$3" && sed '1,/^exit$/d' "$0" | tar -x -C "$3"
  exit $?
fi
for option; do
  case "$option" in
    --silent | --dkms | --module-signing-secret-key=* | --module-signing-public-key=*) ;;
    --skip-module-load | --no-nouveau-check | --allow-installation-with-running-driver)
      [ {branch} -ge 550 ] || {{ echo "ERROR: Invalid commandline: $option" >&2; exit 1; }}
      loads= ;;
    *) echo "ERROR: Invalid commandline: $option" >&2; exit 1 ;;
  esac
done
[ -z "$loads" ] || [ ! -d /sys/module/nouveau ] || {{ echo "ERROR: The Nouveau kernel driver is in use." >&2; exit 1; }}
sed '1,/^exit$/d' "$0" | tar -x -C /
exit
"""
SPEC = """\
Name: NVIDIA-vGPU-rhel
Version: {version}
Release: 1
Summary: Imitation of a vGPU host driver
License: GPL-3.0-or-later
BuildArch: noarch
AutoReqProv: no
%description
It holds no driver.
%install
cp -R {root}/. %{{buildroot}}
%files
{files}
"""


def vgpu_config(renamed):
    """The types of the lab's cards. `renamed` gives some of them another name, or with None takes them away."""
    types, cards = [], []
    for model in (each for each in models().values() if each.vgpu_types):
        names = {kind.number: renamed.get(kind.name, kind.name) for kind in model.vgpu_types}
        types += [f'<vgpuType id="{number}" name="{name}"/>' for number, name in names.items() if name]
        supported = "".join(f'<supportedVgpu vgpuId="{number}"/>' for number, name in names.items() if name)
        cards.append(f'<pgpu><devId vendorId="0x10de" deviceId="0x{model.functions[0].device:04X}"/>{supported}</pgpu>')
    return HostFile("/usr/share/nvidia/vgpu/vgpuConfig.xml", f"<vgpuconfig>{''.join(types + cards)}</vgpuconfig>")


def content(version, renamed=None):
    tools = [tool("/usr/bin/nvidia-smi", "nvidia_smi"), tool("/usr/lib/nvidia/sriov-manage", "sriov_manage")]
    files = [*driver_modules(version), *tools, vgpu_config(renamed or {})]
    return {f"usr/{file.path.removeprefix('/usr').lstrip('/')}": file for file in files}


def tree(root, version, renamed=None):
    for name, file in content(version, renamed).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(file.text)
        (root / name).chmod(file.mode)
    return root


def deb(folder, version, renamed=None):
    name, root = f"nvidia-vgpu-ubuntu-{version[:3]}", tree(folder / f"deb-{version}", version, renamed)
    (root / "DEBIAN").mkdir(0o755)
    fields = f"Package: {name}\nVersion: {version}\nArchitecture: all\nMaintainer: gpulab\nDescription: imitation\n"
    (root / "DEBIAN/control").write_text(fields)
    package = folder / f"{name}_{version}_amd64.deb"
    subprocess.run(["dpkg-deb", "--root-owner-group", "--build", root, package], check=True, capture_output=True)
    return package


def rpm(folder, version, renamed=None):
    work, package = folder / f"rpm-{version}", folder / f"NVIDIA-vGPU-rhel-9.4-{version}.x86_64.rpm"
    files = "\n".join(f"/{name}" for name in content(version))
    root = tree(work / "root", version, renamed)
    (work / "driver.spec").write_text(SPEC.format(version=version, root=root, files=files))
    macros = (f"_topdir {work}", f"_dbpath {work}/db", f"_tmppath {work}", "__os_install_post %{nil}")
    command = ["rpmbuild", "-bb", *(f"--define={macro}" for macro in macros), work / "driver.spec"]
    subprocess.run(command, check=True, capture_output=True)
    return next(work.glob("RPMS/*/*.rpm")).rename(package)


def run(folder, version, renamed=None):
    root, payload = tree(folder / f"run-{version}", version, renamed), io.BytesIO()
    with tarfile.open(fileobj=payload, mode="w") as archive:
        for name in content(version):
            archive.add(root / name, name)
    package = folder / f"NVIDIA-Linux-x86_64-{version}-vgpu-kvm.run"
    package.write_bytes(INSTALLER.format(branch=version[:3]).encode() + payload.getvalue())
    return package


def archive(folder, version, *packages):
    path = folder / f"NVIDIA-GRID-Linux-KVM-{version}-550.90.07-552.74.zip"
    with zipfile.ZipFile(path, "w") as zipped:
        for guest in ("NVIDIA-Linux-x86_64-550.90.07-grid.run", "nvidia-linux-grid-550-550.90.07-1.x86_64.rpm"):
            zipped.writestr(f"Guest_Drivers/{guest}", "not for the host")
        for package in packages:
            zipped.write(package, f"Host_Drivers/{package.name}")
    return path
