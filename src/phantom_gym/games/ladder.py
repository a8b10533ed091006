"""The sizes of the built-in ladders."""

PAIRS = (4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 181)
SIDES = (6, 7, 8, 10, 12, 14, 17, 20, 24, 28, 34, 40)
"""By level, from 1. Each level holds about 1.4 times as many tiles or cells as the one before."""

ROUNDS = 12
