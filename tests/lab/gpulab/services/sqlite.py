"""Lets several processes write to one sqlite database."""

from __future__ import annotations

from typing import Any


def queue_writers() -> None:
    """Take the write lock at BEGIN, where sqlite waits for it. A transaction that asks later fails at once."""
    import sqlalchemy

    def rewrite(connection: object, cursor: object, statement: str, parameters: Any, *rest: object) -> tuple[str, Any]:
        return ("BEGIN IMMEDIATE" if statement == "BEGIN" else statement), parameters

    sqlalchemy.event.listen(sqlalchemy.engine.Engine, "before_cursor_execute", rewrite, retval=True)
