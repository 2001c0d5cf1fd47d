EIGHT_Q, TWENTY_FOUR_Q = "nvidia-946", "nvidia-949"


def test_provision_cures_the_flavor_and_leaves_the_guest(site, add_flavor, failed_audit, provision, findings, report):
    add_flavor("2x24q", {"pci_passthrough:alias": "ada-24q:2", "resources:CUSTOM_ADA_24Q": "1"})
    wronged = site.boot("2x24q", name="wronged")
    assert [gpu.type for gpu in site.gpus(wronged)] == [EIGHT_Q] * 2
    domains = site.host("gpu1").domains()

    found = failed_audit()
    assert "ada-24q" in found["alias-not-enforced"]
    assert found["flavor-double-request"] == ["2x24q"]
    assert found["guest-profile-mismatch"] == ["wronged"]

    provision()

    assert site.host("gpu1").domains() == domains
    assert findings() == {"allocation-mismatch": ["wronged"], "guest-profile-mismatch": ["wronged"]}
    [cure] = (each["fix"] for each in report("audit.json")["findings"] if each["id"] == "guest-profile-mismatch")
    assert f"openstack server unshelve {wronged.id}" in cure

    site.delete(wronged)
    assert [gpu.type for gpu in site.gpus(site.boot("2x24q"))] == [TWENTY_FOUR_Q] * 2
