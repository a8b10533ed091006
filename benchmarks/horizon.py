"""The time, memory and disk that `horizon` takes with no key, and how they grow."""

import tempfile
import time
from pathlib import Path

from timing import Row, eval_usage

GROWTH = 12


def measured(flags):
    """The wall seconds, the CPU seconds, the peak memory and the bytes on disk."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        seconds, memory = eval_usage(flags, folder, "horizon")
        disk = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
        return time.perf_counter() - start, seconds, memory, disk


def rows():
    wall = measured("")[0]
    yield Row("`phantom-gym horizon`, with no flags", f"{wall:.1f} s", "under 20 s", wall < 20)
    short, long = (measured(f"--memory summary:8000 -a reports={n}") for n in (128, 1280))
    units = {
        "time": ("s", 1),
        "CPU time": ("s", 1),
        "peak memory": ("MB", 1e3),
        "disk": ("MB", 1e6),
    }
    for (name, (unit, scale)), small, large in zip(units.items(), short, long, strict=True):
        yield Row(
            f"`summary:8000`, 1,280 reports against 128: {name}",
            f"{large / small:.1f}× ({large / scale:.3g} {unit} against {small / scale:.3g} {unit})",
            f"at most {GROWTH}×",
            large <= GROWTH * small,
        )
