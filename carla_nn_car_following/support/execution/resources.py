"""How many worker processes fit this machine, or the container that we run in."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

LONG_JOB = 3.0  # s of work in one process. After that, workers are worth the second that they take to start.
WORKER_MEMORY = 500e6  # bytes; a batch of 1,000 short episodes of `nn` was measured at 260 MB

# Linux limits a container through control groups (cgroups). Versions 1 and 2 name their files differently.
CGROUP_ROOT = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")


def usable_workers() -> int:
    """One for each core that we may use, as far as the available memory allows. At least one."""
    import psutil  # not at the top: a short job does not need it

    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    memory = psutil.virtual_memory().available
    for group in _control_groups():
        with suppress(ValueError):  # the group sets no limit
            quota, period = map(int, _read(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us").split())
            if quota > 0:
                cores = min(cores, math.ceil(quota / period))
        with suppress(ValueError):
            limit = int(_read(group, "memory.max", "memory.limit_in_bytes"))
            # Cached files are not counted as used, since the system drops them when it needs the memory.
            used = re.findall(r"^(?:anon|total_rss) (\d+)", _read(group, "memory.stat"), re.MULTILINE)
            memory = min(memory, limit - sum(map(int, used)))
    return max(min(cores, int(memory // WORKER_MEMORY)), 1)


def _control_groups() -> Iterator[Path]:
    """The folders of our own groups, and of all groups above them."""
    with suppress(OSError):  # not Linux
        for line in OWN_CGROUPS.read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            own = Path(name.lstrip("/"))
            yield from (CGROUP_ROOT / controllers / group for group in (own, *own.parents))


def _read(group: Path, *names: str) -> str:
    return " ".join((group / name).read_text() for name in names if os.access(group / name, os.R_OK))
