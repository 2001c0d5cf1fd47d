"""docs/guides/vendor-vfio.md, from the moment when the first of two hosts has been upgraded."""

A100 = {"model": "a100", "address": "0000:41:00.0"}
SITE = {
    "hosts": {
        "gpu1": {"cards": [A100 | {"mechanism": "vendor-vfio"}]},
        "gpu2": {"cards": [A100], "controller": True},
    }
}


def test_a_guest_is_resized_from_an_mdev_to_a_vf(reader, site):
    reader.follow("docs/guides/vendor-vfio.md#steps", until="server resize")
    guest = site.boot("g1.a100-10c", name="train")
    assert [(gpu.name, bool(gpu.uuid)) for gpu in site.gpus(guest)] == [("GRID A100-10C", True)]

    reader.follow("docs/guides/vendor-vfio.md#steps")

    guest = site.wait(guest)
    assert (guest.status, guest.hypervisor) == ("ACTIVE", "gpu1.lab.test")
    assert [(gpu.name, bool(gpu.uuid)) for gpu in site.gpus(guest)] == [("GRID A100-10C", False)]
