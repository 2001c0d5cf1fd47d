"""Under a deployer an edit on the host does not last, so a fix names the deployer's own file and command."""

import re
from dataclasses import replace

import pytest
from unit.audit.advice.edits import Conf, settings_in
from unit.audit.advice.test_fixes import FOLLOWED
from unit.audit.builders import V100_ALIAS, found, passthrough, verdict
from unit.deployers.orders import QAT, line, unordered, values
from unit.deployers.test_kolla import Kolla

from ansible_collections.gpufleet.compute.plugins.module_utils._model.nova import Service, ServiceConfig

CHANGES_SETTINGS = re.compile(r"`\[\w[^\]]*\] \w+ = |(?i:the line) /etc/|out of enabled_|into (each )?device_spec")
NAMED = {
    "kolla": (r"/etc/kolla/config/(nova|placement)/\S+\.conf", "`kolla-ansible reconfigure -t nova"),
    "kayobe": (r"\$KAYOBE_CONFIG_PATH/kolla/config/(nova|placement)/\S+\.conf", "`kayobe overcloud service deploy"),
    "osism": (r"/opt/configuration/environments/kolla/files/overlays/\S+\.conf", "`osism apply -a reconfigure nova"),
    "openstack_ansible": (r"/etc/openstack_deploy/host_vars/\w+\.yml, as \w+", "`openstack-ansible "),
    "edpm": ("ConfigMap of the node set|customServiceConfig of", "RHOSO"),
    "openstack_helm": (r"conf\.(nova|placement) of your values", "deploy the chart"),
    "puppet": ("through Puppet", "have it restart"),
    "juju": ("through Juju.* of the charm |Juju cannot set .* file of your own in /etc/", "restart"),
    "sunbeam": ("through Sunbeam|Sunbeam cannot set", "restart"),
    "other": ("through the tool that deploys Nova", "have it restart"),
}


def under(tool, site, **record):
    """As it is detected, and for Kayobe and OSISM as it is named."""
    snapshot = site.snapshot()
    detected, named = ("kolla", tool) if tool in ("kayobe", "osism") else (tool, None)
    hosts = (
        replace(each, nova=replace(each.nova, deployer=detected), **{"deployer": named, **record})
        if each.nova
        else each
        for each in snapshot.hosts
    )
    return replace(snapshot, hosts=tuple(hosts))


@pytest.mark.parametrize("deployer", NAMED)
def test_every_fix_that_changes_a_setting_names_the_deployers_file_and_command(deployer):
    fixes = {each.fix for case in FOLLOWED for each in verdict(under(deployer, case.build(True))).findings}
    file, command = NAMED[deployer]

    changing = [fix for fix in fixes if CHANGES_SETTINGS.search(fix)]

    assert len(changing) > 40
    assert [fix for fix in changing if not (re.search(file, fix) and command in fix)] == []


@pytest.mark.parametrize(("service", "host"), [(Service.COMPUTE, "gpu1"), (Service.API, "ctl1")])
def test_kollas_own_merge_gives_the_service_what_is_written_into_the_named_file(tmp_path, service, host):
    site, inputs = passthrough(), Kolla(tmp_path, "kolla")
    (site.configure if service is Service.COMPUTE else site.configure_control)(aliases=())
    inputs["nova.conf"] = f"[pci]\n{line('alias', QAT)}"
    (finding,) = found(under("kolla", site, deployer_dir=str(tmp_path)), "alias-undefined")

    (path,) = re.findall(rf"make the change in {tmp_path}/(\S+)\.", finding.fix)
    assert "copy those that must stay" in finding.fix
    conf = Conf(inputs["nova.conf"])
    conf.add(*settings_in(finding.fix)[0])
    inputs[path] = conf.text

    assert values(inputs.deployed(service, host).settings.aliases) == unordered(QAT, V100_ALIAS)
    assert f"--limit {host}" in finding.fix


def test_the_deployers_own_name_for_the_host_is_used():
    site = passthrough()
    site.configure(aliases=())

    (finding,) = found(under("kolla", site, deployer_host="compute-7"), "alias-undefined")

    assert "/nova/compute-7/nova-compute.conf" in finding.fix
    assert "--limit compute-7`" in finding.fix


def test_packages_that_the_operator_names_are_edited_on_the_host():
    site = passthrough()
    site.configure(aliases=())

    (finding,) = found(under("puppet", site, deployer="packages"), "alias-undefined")

    assert finding.fix.endswith("to /etc/nova/nova.conf, then restart nova-compute.")


def test_under_juju_no_fix_turns_on_pci_in_placement_where_it_is_off():
    def is_off(snapshot):
        settings = (config.settings for host in snapshot.hosts if host.nova for config in host.nova.services)
        return not any(each.report_in_placement or each.pci_in_placement for each in settings)

    def turning_on(tool):
        snapshots = filter(is_off, (under(tool, case.build(True)) for case in FOLLOWED))
        findings = (finding for each in snapshots for finding in verdict(each).findings)
        return {finding.id for finding in findings if "_in_placement = true" in finding.fix}

    assert turning_on("puppet")
    assert turning_on("juju") == set()


def test_kollas_super_conductor_is_audited_and_its_own_file_is_named():
    site = passthrough()
    site.configure_control(pci_in_placement=True)
    snapshot = under("kolla", site)
    assert not found(snapshot, "config-ignored")
    forgotten = ServiceConfig(Service.CONDUCTOR, ("/etc/kolla/nova-super-conductor/nova.conf",))
    hosts = (
        replace(each, nova=replace(each.nova, services=(*each.nova.services, forgotten)))
        if each.name == "ctl1"
        else each
        for each in snapshot.hosts
    )

    (finding,) = found(replace(snapshot, hosts=tuple(hosts)), "config-ignored")

    assert "/etc/kolla/config/nova/nova-super-conductor.conf" in finding.fix


def test_kayobes_old_flags_are_printed_where_novas_version_is_unknown():
    site = passthrough()
    site.configure(aliases=())
    snapshot = under("kayobe", site)
    hosts = (replace(each, nova=replace(each.nova, version=None)) for each in snapshot.hosts)

    (finding,) = found(replace(snapshot, hosts=tuple(hosts)), "alias-undefined")

    assert "-kt nova -kl gpu1" in finding.fix
