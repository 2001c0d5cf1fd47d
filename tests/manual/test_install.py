"""The commands that install the collection, for a user who has nothing but Python and a checkout."""

import sys

from package.artifact import copy_sources


def test_the_collection_is_installed_from_a_checkout(reader):
    reader.folder = copy_sources(reader.home / "checkout")
    folders = reader.environment["PATH"].split(":")
    reader.environment["PATH"] = ":".join(each for each in folders if not each.startswith(sys.prefix))

    reader.follow("docs/guides/install.md#install-the-collection")

    shown = reader.type("cd && python -c 'import openstack, jmespath' && ansible-galaxy collection list")
    assert f"{reader.home}/.ansible/collections" in shown
    assert "gpufleet.compute" in shown
