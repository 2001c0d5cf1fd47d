"""A pool's `where`: a JMESPath test on a card's facts. Nothing else needs that library."""

from __future__ import annotations

from ansible.module_utils.basic import missing_required_lib

from ...module_utils._model.bounds import check_bounds
from ...module_utils._model.errors import GpuError

try:
    import jmespath
except ImportError:
    HAS_JMESPATH = False
else:
    HAS_JMESPATH = True

_DEEPEST = 100


def tested_fields(expression: str) -> list[str]:
    """Those that it reads from the card itself. Raises ValueError if it is no JMESPath."""
    if not HAS_JMESPATH:
        raise GpuError(missing_required_lib("jmespath", reason="for the `where` of a pool"))
    try:
        tree = jmespath.compile(expression).parsed
    except RecursionError:
        raise ValueError(f"is nested more than {_DEEPEST} deep") from None
    check_bounds(tree, lambda node: node["children"] if isinstance(node, dict) else (), _DEEPEST)
    return _leading_fields(tree)


def holds(expression: str, facts: object) -> bool:
    """Raises ValueError or TypeError if it does not suit the facts."""
    # Double negation gives JMESPath's own idea of truth, in which 0 is true.
    return bool(jmespath.search(f"!(!({expression}))", facts))


def _leading_fields(node: object) -> list[str]:
    if not isinstance(node, dict):
        return []
    if node["type"] == "field":
        return [node["value"]]
    side_by_side = node["type"] in ("comparator", "and_expression", "or_expression", "function_expression")
    children = [] if node["type"] == "expref" else node["children"] if side_by_side else node["children"][:1]
    return [name for child in children for name in _leading_fields(child)]
