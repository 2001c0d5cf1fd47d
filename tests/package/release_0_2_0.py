"""Release 0.2.0, from the checkout's history."""

import shutil

from package.artifact import CHECKOUT, git

COMMIT = "e0ecbd520a370676d685592d664328c8f0603187"
STORED = CHECKOUT / "tests/unit/released/0.2.0"


def export(folder):
    """A shallow clone lacks the commit, and needs `git fetch --unshallow`."""
    git(CHECKOUT, "archive", f"--output={folder}/sources.tar", COMMIT)
    shutil.unpack_archive(folder / "sources.tar", folder / "sources")
    return folder / "sources"
