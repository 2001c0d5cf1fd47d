"""Whether the output that a page quotes is what a command has printed."""

import re

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_LEFT_OUT = re.compile(r"\.\.\.|\n")


def not_printed(quote, output):
    """The parts of the quote that the output lacks, or has in another order.

    A quote may leave out whole lines, and with `...` a part of one. It may wrap a line, and have other UUIDs.
    """
    rest, missing = _plain(output), []
    for part in filter(None, map(_plain, _LEFT_OUT.split(quote))):
        _, found, after = rest.partition(part)
        if found:
            rest = after
        else:
            missing.append(part)
    return missing


def _plain(text):
    return _UUID.sub("UUID", " ".join(text.split()))
