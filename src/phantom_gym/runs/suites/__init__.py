"""The frozen suites. A new one is a subclass of `Suite` that is listed here."""

from phantom_gym.runs.suites.ladders import PHANTOM_1
from phantom_gym.runs.suites.suite import Suite

__all__ = ["PHANTOM_1", "SUITES"]

SUITES: dict[str, Suite] = {suite.name: suite for suite in (PHANTOM_1,)}
