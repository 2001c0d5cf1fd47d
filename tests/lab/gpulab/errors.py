"""The lab's one exception."""


class LabError(Exception):
    """Something that the lab's user can act on. The message is complete without a traceback."""
