import pytest
from oslo_config import cfg

from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError
from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf import launch, version
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.discovery import Installed
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.host import Host, Selection
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.state import State
from ansible_collections.gpufleet.compute.plugins.module_utils._nova_conf.systemd import Unit
from ansible_collections.gpufleet.compute.plugins.module_utils._system import run_command

UUID = "0b1f6a52-8a0c-4d5e-9c3b-7e2f4a6d8c10"


def describe(run, services=("compute", "api", "placement"), config_files=None):
    arguments = {"services": services, "config_files": config_files, "nova_version": "2:31.1.0-0ubuntu1"}
    return Host(run, Selection.from_arguments(arguments)).describe(State())


@pytest.mark.parametrize(
    "arguments",
    ["", "--config-file ~/x.conf", "--config-dir=~/more", "--config-dir ~/more --config-file=~/x.conf"],
)
def test_files_come_in_the_order_of_oslo_config(tmp_path, monkeypatch, arguments):
    names = "nova.conf nova-compute.conf nova.conf.d/b.conf nova.conf.d/a.conf nova.conf.d/.c.conf nova.conf.d/d.bak"
    paths = [tmp_path / ".nova" / name for name in [*names.split(), "nova-compute.conf.d/a.conf"]]
    for path in [*paths, tmp_path / "x.conf", tmp_path / "more/a.conf"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"[DEFAULT]\nread = {path}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    conf = cfg.ConfigOpts()
    conf.register_opt(cfg.MultiStrOpt("read"))
    conf(arguments.split(), project="nova", prog="nova-compute")
    ours = launch.Launch(Service.COMPUTE, ("/usr/bin/nova-compute", *arguments.split()), {"HOME": str(tmp_path)})
    assert list(ours.files()) == conf.read


def test_uwsgi_takes_its_files_from_its_ini(tmp_path):
    ini = tmp_path / "api.ini"
    ini.write_text(f"[uwsgi]\nenv = OS_NOVA_CONFIG_DIR={tmp_path}\npyargv = --config-dir {tmp_path}\n")
    (tmp_path / "extra.conf").touch()
    unit = Unit("devstack@n-api", "inactive", "dead", 0, ("/bin/uwsgi", "--ini", str(ini)), {}, "root", "/")
    assert launch.launch_of(Service.API, unit).files() == (f"{tmp_path}/nova.conf", f"{tmp_path}/extra.conf")


def test_finds_services_whether_they_run_or_not(systemd, tmp_path):
    conf = tmp_path / "nova.conf"
    conf.write_text(f"[DEFAULT]\nstate_path = {tmp_path}/bin\n")
    (tmp_path / "bin/compute_id").write_text(UUID + "\n")
    systemd.add("openstack-nova-compute", conf)
    systemd.add("nova-api", tmp_path / "gone.conf", running=False)
    host = describe(systemd)
    assert (host.version, host.deployer, host.compute_id) == ("31.1.0", "packages", UUID)
    assert [(config.unit, config.running, config.files[-1], config.error) for config in host.services] == [
        ("openstack-nova-compute", True, str(conf), None),
        (
            "nova-api",
            False,
            f"{tmp_path}/gone.conf",
            f"Could not read {tmp_path}/gone.conf: No such file or directory.",
        ),
    ]


def test_a_running_process_counts_for_more_than_its_unit(systemd, tmp_path):
    (tmp_path / "nova.conf").touch()
    systemd.add("nova-compute", tmp_path / "nova.conf")
    systemd.commands["nova-compute"] = ["/usr/bin/wrapper"]
    assert describe(systemd).services[0].files[-1] == f"{tmp_path}/nova.conf"


def test_given_files_need_no_unit_and_a_list_never_applies_to_placement(systemd, tmp_path):
    conf = tmp_path / "nova.conf"
    conf.touch()
    for given, found in (([str(conf)], ["compute", "api"]), ({"nova-compute": [str(conf)]}, ["compute"])):
        services = describe(systemd, config_files=given).services
        assert [(config.service.value, config.running, config.error) for config in services] == [
            (name, None, None) for name in found
        ]


@pytest.mark.parametrize(
    ("config_files", "message"), [({"compote": ["/a"]}, "Did you mean compute"), (["nova.conf"], "absolute paths")]
)
def test_refuses_unusable_config_files(systemd, config_files, message):
    with pytest.raises(GpuError, match=message):
        describe(systemd, config_files=config_files)


@pytest.mark.parametrize(
    "folder", ["nova-27.5.1.dist-info", "nova-27.5.1-py3.9.egg-info", "nova-27.5.1.dev4.dist-info"]
)
def test_the_version_comes_from_the_metadata_beside_the_program(tmp_path, folder):
    (tmp_path / "lib/python3.9/site-packages" / folder).mkdir(parents=True)
    installed = Installed(launch.Launch(Service.COMPUTE, (f"{tmp_path}/bin/nova-compute",)), ())
    assert version.detect_version(run_command, [installed]) == "27.5.1"
