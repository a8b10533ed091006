"""Fading Signals: clear a Phantom Grid board whose signals show only once."""

from phantom_gym.games.fading_signals.game import FadingSignals

__all__ = ["FadingSignals"]
