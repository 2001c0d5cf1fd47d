"""The register of rules. A rule is a function that yields the problems of one finding id in one thing."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from .._fleet.compute_host import ComputeHost
from .._fleet.fleet import Fleet
from .._fleet.guest import Guest
from .._fleet.host import Host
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
on_compute = Scope[ComputeHost]()
on_guest = Scope[Guest]()  # each server at rest, with its domain
