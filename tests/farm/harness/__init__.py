"""What the farm and interoperability tests share. The fixtures are in tests/conftest.py."""

import os
import socket
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
VECTORS = ROOT / "tests" / "vectors"
BIN = Path(os.environ.get("ROOKERY_BIN", ROOT / "build" / "bin")).resolve()

# Seconds. Only a failing test waits this long, so it can suit a sanitizer build on a busy machine.
DEADLINE = int(os.environ.get("ROOKERY_TEST_DEADLINE", 120))


def wait_until(condition, what, timeout=DEADLINE):
    """Returns the first true value of condition(), or fails the test, naming `what`."""
    __tracebackhide__ = True
    end = time.monotonic() + timeout
    pause = 0.01
    while not (value := condition()):
        if time.monotonic() > end:
            raise AssertionError(f"waited {timeout} s in vain for {what}")
        time.sleep(pause)
        pause = min(pause * 1.3, 0.1)
    return value


class Ports:
    """Hands out loopback ports that stay free for the test, also while their server is down.

    Each is held by a socket that is bound but never listens. That keeps the kernel from giving the
    port to anyone else, while a server that sets SO_REUSEADDR can still listen on it.
    """

    def __init__(self):
        self._held = []

    def take(self):
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self._held.append(holder)
        return holder.getsockname()[1]

    def close(self):
        for holder in self._held:
            holder.close()
