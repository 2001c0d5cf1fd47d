"""What the cloud's dates say of a server's past."""

from __future__ import annotations

from collections.abc import Iterable

from ...module_utils._model.cloud import Server
from ...module_utils._model.history import Event, EventKind
from .unknown import Unknown

_MOVES = (EventKind.SERVER_MOVED, EventKind.SERVER_RESIZED)


class History:
    def __init__(self, events: Iterable[Event]) -> None:
        self._times = {(event.kind, event.subject): event.time for event in events}

    def has_moved(self, server: Server) -> bool:
        """By a cold migration, a resize or an evacuation."""
        return bool(self._moves(server))

    def is_older_than_class(self, server: Server, resource_class: str) -> bool:
        """Whether Placement got the class only after the server's boot and its last move."""
        created = self._times.get((EventKind.CLASS_CREATED, resource_class))
        if not created or not server.created:
            raise Unknown("The cloud does not say when a server or its resource class was created.")
        return max([server.created, *self._moves(server)]) < created

    def _moves(self, server: Server) -> list[str]:
        return [self._times[kind, server.id] for kind in _MOVES if (kind, server.id) in self._times]
