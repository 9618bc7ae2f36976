import time
from collections.abc import Callable


def until[T](look: Callable[[], T]) -> T:
    """The first result that is true."""
    deadline = time.monotonic() + 90
    while not (seen := look()):
        assert time.monotonic() < deadline, f"still {seen!r}"
        time.sleep(0.1)
    return seen
