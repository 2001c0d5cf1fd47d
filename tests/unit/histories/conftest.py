import pytest

pytest.register_assert_rewrite("unit.histories.history", "unit.histories.operations", "unit.histories.tenants")
