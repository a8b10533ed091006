"""Dark Lake: cross a lake again and again, from the memory of a map that was shown once."""

from phantom_gym.games.dark_lake.game import DarkLake

__all__ = ["DarkLake"]
