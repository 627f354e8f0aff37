"""The TCP sockets that processes hold, from /proc."""

import contextlib
import os
from pathlib import Path

LOOPBACK = "0100007F"
LISTEN = "0A"


def listening_addresses(pids):
    """The IP address, as the kernel prints it, of each TCP socket on which those listen."""
    sockets = set()
    for link in [link for pid in pids for link in Path(f"/proc/{pid}/fd").glob("*")]:
        with contextlib.suppress(OSError):  # It was closed meanwhile.
            sockets.add(os.readlink(link))
    rows = [line.split() for table in Path("/proc/net").glob("tcp*")
            for line in table.read_text().splitlines()[1:]]
    return [row[1].partition(":")[0] for row in rows
            if row[3] == LISTEN and f"socket:[{row[9]}]" in sockets]
