"""Runs the benchmarks and prints a Markdown table.

Usage: uv run --with-requirements benchmarks/requirements.txt benchmarks/run.py [PART ...]
"""

import argparse
import importlib
import logging
import os
import platform
import sys
from pathlib import Path

PARTS = (
    "engine",
    "growth",
    "levels",
    "costs",
    "grading",
    "runner",
    "server",
    "estimator",
    "horizon",
    "viewer",
    "commands",
)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all if none")
    parts = parser.parse_args().parts or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"unknown part {min(unknown)}; choose from {', '.join(PARTS)}")
    # Importing the tests' settings keeps every library off the network.
    sys.path.append(str(Path(__file__).parent.parent))
    importlib.import_module("tests.conftest")

    logging.disable(logging.INFO)  # A peer turns it on for every library.
    print(f"Python {platform.python_version()}, {platform.machine()}, {os.cpu_count()} cores\n")
    print("| Work | Measured | Target | |\n| --- | --- | --- | --- |")
    for part in parts:
        for work, measured, target, met in importlib.import_module(part).rows():
            verdict = {True: "met", False: "**missed**", None: ""}[met]
            print(f"| {work} | {measured} | {target} | {verdict} |", flush=True)


if __name__ == "__main__":
    main()
