"""What a failed installation of the driver leaves behind."""

import pytest
from unit.plan.world import Host

from ansible_collections.gpufleet.compute.plugins.module_utils._host import driver, driver_package, kernel, nvidia
from ansible_collections.gpufleet.compute.plugins.module_utils._model.errors import GpuError


@pytest.mark.parametrize(
    ("was_noted", "on_disk", "stays"), [(False, "535.1", False), (True, "535.1", True), (False, None, True)]
)
def test_it_asks_for_a_reboot_only_if_something_has_changed(tmp_path, monkeypatch, was_noted, on_disk, stays):
    def fail(*_):
        monkeypatch.setattr(nvidia, "installed_vgpu_driver", lambda run: on_disk)
        raise GpuError("no compiler")

    note = tmp_path / "reboot-needed"
    monkeypatch.setattr(kernel, "_CHANGED_SINCE_BOOT", note)
    monkeypatch.setattr(driver.files, "_INITRAMFS_STALE", tmp_path / "stale")
    monkeypatch.setattr(driver, "_NOUVEAU", {})
    monkeypatch.setattr(nvidia, "installed_vgpu_driver", lambda run: "535.1")
    monkeypatch.setattr(driver_package, "unpack", lambda source, folder: source)
    monkeypatch.setattr(driver_package, "install", fail)
    if was_noted:
        note.touch()

    with pytest.raises(GpuError, match="no compiler"):
        driver.install(Host([]).facts, tmp_path / "driver.deb", "550.90.05", None, check_mode=False)

    assert note.exists() == stays
