"""How much memory and disk there is, and sizes as people write them."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from canonode.errors import InputError

_SIZE = re.compile(r"(\d+(?:\.\d*)?|\.\d+) *([kmgt])(i?)b?", re.IGNORECASE)
# For each version of cgroups: the files of the limits and the usage, and the page cache's entries.
_CGROUP_FILES = (
    # Past `memory.high` a process is not killed, but slowed to a crawl.
    (("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file")),
    (("memory.limit_in_bytes",), "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)


def parse_size(option: str, text: str) -> int:
    """The bytes in "6GB", "512M" or "1.5GiB"."""
    match = _SIZE.fullmatch(text.strip())
    if match is None or not 0 < float(match[1]) < math.inf:
        raise InputError(f"{option} is {text!r}. Give a size with its unit, such as 6GB or 800MB.")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** ("kmgt".index(match[2].lower()) + 1))


def shown_size(size: float) -> str:
    for unit, name in ((1e12, "TB"), (1e9, "GB")):
        if size >= unit:
            return f"{size / unit:,.1f} {name}"
    return f"{size / 1e6:.0f} MB" if size >= 1e6 else f"{size / 1e3:.3g} kB"


def available_memory(root: Path = Path("/")) -> int:
    """What this process can still take, within its container's limit. Page cache counts as free."""
    import psutil  # not at the top, where `canonode --help` would wait for it

    # psutil reports the whole machine, even from inside a container.
    return max(min([int(psutil.virtual_memory().available), *_free_in_cgroups(root)]), 0)


def own_memory() -> int:
    """What this process holds, apart from mapped files. Only Linux tells, so elsewhere it is 0."""
    try:
        status = Path("/proc/self/status").read_bytes()
    except OSError:
        return 0
    return 1024 * sum(map(int, re.findall(rb"Rss(?:Anon|Shmem):\s*(\d+)", status)))


def _free_in_cgroups(root: Path) -> Iterator[int]:
    """A limit may sit on any ancestor, and a container sees its own group as the top one."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for _, controllers, name in (line.split(":", 2) for line in memberships):
        if controllers and "memory" not in controllers.split(","):
            continue
        limits, usage, cache = _CGROUP_FILES[bool(controllers)]
        group = Path(name.lstrip("/"))
        for ancestor, limit in product((group, *group.parents), limits):
            folder = root / "sys/fs/cgroup" / controllers / ancestor
            # The limit is the word "max" where there is none.
            with suppress(OSError, ValueError):
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield free + sum(int(counts.get(kind, 0)) for kind in cache)
