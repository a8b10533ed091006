"""Counts work without a clock."""

import sys


def functions_called(work):
    count = [0]
    sys.setprofile(lambda *event: count.__setitem__(0, count[0] + 1))
    try:
        work()
    finally:
        sys.setprofile(None)
    return count[0]
