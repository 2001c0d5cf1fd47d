CLASSES = {"mig.1g": "VGPU", "mig.2g": "CUSTOM_MIG_2G", "mig.3g": "CUSTOM_MIG_3G"}


def test_provision_lets_all_three_types_boot_beside_the_first_guest(
    site, add_flavor, failed_audit, provision, findings
):
    for name, resource_class in CLASSES.items():
        add_flavor(name, {f"resources:{resource_class}": "1"})
    first, *others = (site.boot(name) for name in CLASSES)
    assert [server.status for server in (first, *others)] == ["ACTIVE", "ERROR", "ERROR"]
    held = site.gpus(first)

    found = failed_audit()
    assert "config-ignored" in found
    assert found["flavor-unschedulable"] == ["mig.2g", "mig.3g"]

    provision()

    assert findings() == {}
    assert site.gpus(first) == held
    assert [gpu.type for name in ("mig.2g", "mig.3g") for gpu in site.gpus(site.boot(name))] == [
        "nvidia-475",
        "nvidia-476",
    ]


def test_repair_recreates_a_lost_mdev_and_retires_a_stale_provider(site, repair, findings, offered, footprint):
    gpu1, healthy = site.host("gpu1"), offered()
    server = site.stop(site.boot("mig.2g", name="stopped"))
    [lost] = site.gpus(server)
    gpu1.write(f"/sys/bus/mdev/devices/{lost.uuid}/remove", "1")
    root = site.cloud.placement.find_resource_provider("gpu1.lab.test")
    stale = site.cloud.placement.create_resource_provider(
        name="gpu1.lab.test_pci_0000_62_00_4", parent_provider_id=root.id
    )
    site.cloud.placement.create_resource_provider_inventory(stale, "CUSTOM_MIG_3G", total=1)
    gpu1.update_resources()  # so that nova-compute has it cached
    before, starts = footprint(), gpu1.starts()

    preview = repair("--check").output

    assert f"gpu1: create {lost.uuid} (nvidia-475 on {lost.address})" in preview
    assert f"gpu1: delete the provider {stale.name}" in preview
    assert footprint() == before

    repair()

    assert findings() == {}
    assert offered() == healthy
    assert site.start(server).status == "ACTIVE"
    assert site.gpus(server) == [lost]
    assert site.boot("mig.3g").status == "ACTIVE"
    assert gpu1.starts() == starts
