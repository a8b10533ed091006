"""Interleaved timing. Machines are noisy, so only ratios within one run mean anything."""

import gc
import os
import statistics
import subprocess
import sys
import time
from typing import NamedTuple

ROUNDS = 15

NOISE = 1.25
"""How far past the job's own growth a figure may be before it counts as a miss."""


class Row(NamedTuple):
    work: str
    measured: str
    target: str = ""
    met: bool | None = None


def interleaved(contenders, rounds=ROUNDS, clock=time.process_time):
    """Each contender's median seconds for one operation.

    A contender prepares its work off the clock, and returns a function that does it and says how
    many operations that was.
    """
    times = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, prepare in contenders.items():
            work = prepare()
            gc.collect()
            start = clock()
            operations = work()
            times[name].append((clock() - start) / operations)
    return {name: statistics.median(seconds) for name, seconds in times.items()}


def eval_usage(flags, folder, name="eval"):
    """The CPU seconds and the peak memory of a command that plays, with its workers."""
    command = [sys.executable, "-m", "phantom_gym", name, *flags.split()]
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{name} {flags} ended with status {status}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss


def duration(seconds):
    return f"{seconds * 1e6:.3g} µs" if seconds < 0.9995e-3 else f"{seconds * 1e3:.3g} ms"


def speedup_row(work, ours, peer, theirs, target):
    measured = f"{theirs / ours:.1f}× {peer} ({duration(ours)} against {duration(theirs)})"
    return Row(work, measured, f"at least {target}×", theirs / ours >= target)
