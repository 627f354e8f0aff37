"""What a running process uses, from /proc."""

import os
import time
from pathlib import Path


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def memory(pid, kind="RssAnon"):
    """In bytes. The usual kind leaves out mapped files, such as libraries."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{kind}:")[1].split()[0]) * 1024


def cpu_seconds(pid):
    """Of all its threads, from the clock that clock_getcpuclockid() would name."""
    return time.clock_gettime(~pid << 3 | 2)


def is_sanitized(pid):
    return "libasan" in Path(f"/proc/{pid}/maps").read_text()
