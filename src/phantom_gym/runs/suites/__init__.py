"""The frozen suites. A new one is a subclass of `Suite` that is listed here."""

from phantom_gym.runs.suites.horizon import HORIZON_1
from phantom_gym.runs.suites.ladders import PHANTOM_1
from phantom_gym.runs.suites.suite import Suite

__all__ = ["HORIZON_1", "PHANTOM_1", "SUITES"]

SUITES: dict[str, Suite] = {suite.name: suite for suite in (PHANTOM_1, HORIZON_1)}
