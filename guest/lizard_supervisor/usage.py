"""How much of its machine the sandbox uses."""

from __future__ import annotations

import os
import shutil
import time

from .common import Json
from .reply import Reply

SAMPLE_SECONDS = 0.1


def cpu_ticks() -> tuple[int, int]:
    """Those that were idle, and all."""
    with open("/proc/stat") as file:
        ticks = [int(word) for word in file.readline().split()[1:9]]
    return ticks[3] + ticks[4], sum(ticks)


def measure(request: Json, reply: Reply) -> None:
    before = cpu_ticks()
    time.sleep(SAMPLE_SECONDS)
    idle, total = (now - then for now, then in zip(cpu_ticks(), before))
    with open("/proc/meminfo") as file:
        memory = {line.split(":")[0]: int(line.split()[1]) << 10 for line in file}
    disk = shutil.disk_usage("/")
    usage = {
        "cpus": os.cpu_count() or 1,
        "cpu_percent": round(100 * (total - idle) / max(total, 1), 2),
        "memory_total": memory["MemTotal"],
        "memory_used": memory["MemTotal"] - memory["MemAvailable"],
        "memory_cached": memory["Cached"],
        "disk_total": disk.total,
        "disk_used": disk.used,
    }
    reply.send({"type": "usage", **usage})
