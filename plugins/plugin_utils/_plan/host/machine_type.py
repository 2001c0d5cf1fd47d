"""A pool's `machine_type`. No flavor can ask for one, so it becomes the default of the pool's hosts."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._model.errors import GpuError
from ....module_utils._model.nova import Service
from ..._config.pools import Q35
from ..._deployers.tools import Setting
from ..._fleet.board import board_of
from ..._fleet.survey import Survey
from .shares import CardPlan

_X86 = "x86_64="
_RECORDED_SINCE = 23  # from this release on, Nova keeps each server's machine type


def machine_types(survey: Survey, cards: Sequence[CardPlan]) -> tuple[str, ...]:
    """All of hw_machine_type, or nothing where that stays as it is."""
    asking = next((share.pool for card in cards for share in card.shares if share.pool.machine_type), None)
    if asking is None or _is_q35(survey):
        return ()
    if survey.release.major < _RECORDED_SINCE:
        raise GpuError(
            f"pool {asking.name} has machine_type, which before Nova {_RECORDED_SINCE} would also change existing "
            "servers at their next hard reboot. Remove it, and set hw_machine_type=q35 on the images."
        )
    others = (each for each in survey.settings(Service.COMPUTE).machine_types if not each.startswith(_X86))
    return (f"{_X86}{Q35}", *others)


def machine_type_warnings(survey: Survey, cards: Sequence[CardPlan]) -> list[str]:
    board = board_of(survey.facts) if survey.facts else None
    if not (board and board.needs_q35) or _is_q35(survey) or machine_types(survey, cards):
        return []
    is_lacking = survey.tool and Setting.MACHINE_TYPE in survey.tool.cannot_set
    in_pool = "" if is_lacking else "`machine_type: q35` in the pool, or "
    warning = (
        "CUDA starts on its GPUs only in a guest of the machine type q35, which is not Nova's default here. "
        f"Set {in_pool}hw_machine_type=q35 on every image."
    )
    return [warning] if any(card.shares and card.layout.address in board.addresses for card in cards) else []


def _is_q35(survey: Survey) -> bool:
    """A versioned name, such as pc-q35-rhel9.4.0, counts. Nova takes the first entry for an architecture."""
    return Q35 in next((each for each in survey.settings(Service.COMPUTE).machine_types if each.startswith(_X86)), "")
