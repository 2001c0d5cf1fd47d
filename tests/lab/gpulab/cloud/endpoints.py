"""The loopback ports of a site's APIs."""

import contextlib
import dataclasses
import json
import socket
from collections.abc import Iterator
from typing import Self

from gpulab.folder import SiteFolder

_FILE = "ports.json"


@dataclasses.dataclass(frozen=True)
class Endpoints:
    keystone: int
    nova: int
    placement: int
    stubs: int

    @classmethod
    def load(cls, folder: SiteFolder) -> Self:
        return cls(*json.loads((folder.cloud / _FILE).read_text()))

    @property
    def urls(self) -> dict[str, str]:
        """By service type."""
        return {
            "identity": f"http://127.0.0.1:{self.keystone}/v3",
            "compute": f"http://127.0.0.1:{self.nova}/v2.1",
            "placement": f"http://127.0.0.1:{self.placement}",
            "image": f"http://127.0.0.1:{self.stubs}/image",
            "network": f"http://127.0.0.1:{self.stubs}/network",
        }


@contextlib.contextmanager
def reserve(folder: SiteFolder) -> Iterator[list[int]]:
    """Choose free ports, and yield descriptors that keep them from other programs while a service restarts."""
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in dataclasses.fields(Endpoints)]
        for reservation in sockets:
            reservation.bind(("127.0.0.1", 0))
            # Only now, or the kernel could choose a port that another site has reserved in the same way.
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        folder.cloud.mkdir()
        (folder.cloud / _FILE).write_text(json.dumps([reservation.getsockname()[1] for reservation in sockets]))
        yield [reservation.fileno() for reservation in sockets]
