"""The fakes in Nova's wheel, which moved and changed their names in Xena."""

from nova.tests import fixtures

if hasattr(fixtures, "LibvirtFixture"):
    from nova.tests.fixtures import libvirt

    _DRIVER_FIXTURES = [fixtures.LibvirtImageBackendFixture, fixtures.LibvirtFixture, fixtures.OSBrickFixture]
else:
    from nova.tests.unit.virt.libvirt import fake_imagebackend
    from nova.tests.unit.virt.libvirt import fakelibvirt as libvirt

    _DRIVER_FIXTURES = [fake_imagebackend.ImageBackendFixture, libvirt.FakeLibvirtFixture]

FIXTURES = [fixtures.PrivsepNoHelperFixture, *_DRIVER_FIXTURES]
__all__ = ["FIXTURES", "libvirt"]
