"""Hazard Odds: say how likely five covered cells are to be hazards, where none is proven safe."""

from phantom_gym.games.hazard_odds.game import HazardOdds

__all__ = ["HazardOdds"]
