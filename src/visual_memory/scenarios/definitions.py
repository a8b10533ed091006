"""The ten scenarios of Phantom Grid."""

from phantom_gym.games.phantom.game import PhantomGrid

SCENARIOS = list(PhantomGrid.scenarios)

__all__ = ["SCENARIOS"]
