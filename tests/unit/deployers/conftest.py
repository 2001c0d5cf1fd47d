import pytest

pytest.register_assert_rewrite("unit.deployers.orders")
