import signal

import pytest


@pytest.fixture(autouse=True)
def _no_hang():
    """Processor time, which other work does not use up. Sound parsers need a hundredth of it, and the others hours."""

    def give_up(*_):
        pytest.fail("The parser hangs.")

    previous = signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, 20)
    yield
    signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    signal.signal(signal.SIGVTALRM, previous)
