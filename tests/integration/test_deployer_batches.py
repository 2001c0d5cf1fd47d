"""Which hosts share a call of the deployer. Nova's files are there, but no Nova runs and the deployer does nothing."""

CONF = "/etc/nova/nova.conf"


def files(*programs):
    unit = "[Service]\nExecStart=/usr/bin/{} --config-file=" + CONF + "\n"
    return {CONF: "[DEFAULT]\n"} | {f"/usr/lib/systemd/system/{each}.service": unit.format(each) for each in programs}


def test_each_batch_has_one_call_and_so_have_the_controllers(make_site, tmp_path):
    compute = {"cards": [{"model": "titan-x", "address": "0000:04:00.0"}], "files": files("nova-compute")}
    controller = {"controller": True, "files": files("nova-api", "nova-scheduler")}
    site = make_site(gpu1=compute, gpu2=compute, gpu3=compute, ctl1=controller, ctl2=controller)
    program = tmp_path / "kolla-ansible"
    program.write_text(f'#!/bin/sh\necho "$5" >>{tmp_path}/calls\n')
    program.chmod(0o755)
    variables = {
        "gpu_pools": [{"name": "titan", "profile": "passthrough", "cards": "10de:17c2"}],
        "gpu_serial": 2,
        "gpu_nova_version": "31.1.0",
        "gpu_nova_pci_in_placement": False,
        "gpu_nova_deployer": "kolla",
        "gpu_nova_deployer_dir": str(tmp_path),
        "gpu_nova_deployer_program": str(program),
        "gpu_nova_deployer_apply": True,
    }

    run = site.playbook("gpufleet.compute.provision", variables=variables)

    assert (tmp_path / "calls").read_text().split() == ["gpu1,gpu2", "gpu3", "ctl1,ctl2"], run.output
    assert run.output.partition("Pending:")[2].count("kolla-ansible ended without an error") == 5
    assert run.rc == 2
