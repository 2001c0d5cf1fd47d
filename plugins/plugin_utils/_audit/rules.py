"""The register of rules. A rule is a function that yields the problems of one finding id in one thing."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from .context.compute import Compute
from .context.fleet import Fleet
from .context.guest import Guest
from .context.host import Host
from .findings import Problem

T = TypeVar("T")
Rule = Callable[[T], Iterable[Problem]]


class Scope(Generic[T]):
    """A decorator that takes the id, as in `@on_compute("card-dead")`. An id may have several rules."""

    def __init__(self) -> None:
        self.rules: list[tuple[str, Rule[T]]] = []

    def __call__(self, finding_id: str) -> Callable[[Rule[T]], Rule[T]]:
        def register(rule: Rule[T]) -> Rule[T]:
            self.rules.append((finding_id, rule))
            return rule

        return register


on_fleet = Scope[Fleet]()
on_host = Scope[Host]()  # computes and controllers
on_compute = Scope[Compute]()
on_guest = Scope[Guest]()  # each server at rest, with its domain
