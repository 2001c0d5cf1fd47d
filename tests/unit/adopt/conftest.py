import pytest

pytest.register_assert_rewrite("unit.adopt.sites", "unit.plan.cards", "unit.plan.world")
