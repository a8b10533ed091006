"""Shifting Pairs: see every picture once, and follow the pairs while tiles swap places."""

from phantom_gym.games.shifting_pairs.game import ShiftingPairs

__all__ = ["ShiftingPairs"]
