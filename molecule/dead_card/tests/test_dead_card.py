def fill(site):
    """Boot seven guests and an eighth that must be refused, and return the cards that they hold."""
    guests = site.boot_many("titanx", 7)
    assert [guest.status for guest in guests] == ["ACTIVE"] * 7
    eighth = site.boot("titanx")
    assert "No valid host" in eighth.fault
    held = {gpu.address for guest in guests for gpu in site.gpus(guest)}
    site.delete(eighth, *guests)
    return held


def test_seven_guests_boot_beside_a_quarantined_card(site, add_flavor, failed_audit, repair, findings):
    gpu1 = site.host("gpu1")
    add_flavor("titanx", {"pci_passthrough:alias": "titanx:1"})
    neighbour, last_user = site.boot("titanx"), site.boot("titanx")
    held, [dead] = site.gpus(neighbour), [gpu.address for gpu in site.gpus(last_user)]
    site.delete(last_user)
    gpu1.kill_card(dead)

    failed = site.boot("titanx")
    assert failed.status == "ERROR"
    assert failed_audit()["card-dead"] == [dead]

    assert f"gpu1: quarantine {dead}" in repair().output

    assert findings("warning")["card-quarantined"] == [dead]
    assert site.gpus(neighbour) == held
    site.delete(neighbour, failed)
    gpu1.update_resources()
    living = fill(site)
    assert len(living - {dead}) == 7

    gpu1.run("systemctl restart nova-compute")
    gpu1.update_resources()
    assert fill(site) == living
