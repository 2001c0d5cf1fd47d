"""A plan as text. It is printed as it is and not wrapped, so that its commands can be pasted."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ...module_utils._model.wording import counted
from .plan import Plan
from .repairs import Repair

_MOST_EXPLAINED = 20


def preview(plan: Plan) -> list[str]:
    """What a run would do, and what it would leave."""
    return [*_announced(plan), "", *_left([repair for repair in plan.repairs if not repair.is_whole])]


def intentions(plan: Plan) -> list[str]:
    return _announced(plan)


def remainder(plan: Plan) -> list[str]:
    """Of a plan that was made after the repairs."""
    again = _steps(plan)
    return [*_left(plan.repairs), *(["", "Another run would try:", *again] if again else [])]


def _steps(plan: Plan) -> list[str]:
    return [f"  {each.finding.host}: {step} [{each.finding.id}]" for each in plan.repairs for step in each.steps]


def _announced(plan: Plan) -> list[str]:
    steps = _steps(plan)
    return [f"{counted(len(steps), 'repair')}:", *steps] if steps else ["There is nothing that repair can do."]


def _left(repairs: Sequence[Repair]) -> Iterator[str]:
    yield f"Left for a person: {counted(len(repairs), 'finding') if repairs else 'nothing'}."
    for repair in repairs[:_MOST_EXPLAINED]:
        finding = repair.finding
        yield f"{finding.severity.value} {finding.id}{f' on {finding.host}' if finding.host else ''}: {finding.subject}"
        yield f"  Cause: {finding.cause}"
        yield from (f"  Not repaired: {obstacle}" for obstacle in repair.obstacles[:_MOST_EXPLAINED])
        yield f"  Fix: {finding.fix}"
    if len(repairs) > _MOST_EXPLAINED:
        yield f"The audit's report has the other {len(repairs) - _MOST_EXPLAINED}."
