"""Night Depot: read a long stream of reports, and say where each ordered crate is."""

from phantom_gym.games.night_depot.game import NightDepot

__all__ = ["NightDepot"]
