"""The error for a question that a snapshot cannot answer."""

from __future__ import annotations


class Unknown(Exception):
    """Raised on asking for what the snapshot lacks, so that a check is skipped and can never pass unseen."""
