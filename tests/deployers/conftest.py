import pytest

pytest.register_assert_rewrite("deployers.sandbox")
