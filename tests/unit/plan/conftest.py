import pytest

pytest.register_assert_rewrite("unit.plan.cards", "unit.plan.target", "unit.plan.world")
