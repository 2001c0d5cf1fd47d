import pytest

pytest.register_assert_rewrite("unit.maintenance.nova", "unit.maintenance.outline")
