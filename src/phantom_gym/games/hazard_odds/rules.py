"""The one call, the reading of its odds, and the score."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from statistics import fmean
from typing import Any

from phantom_gym.core.options import Options, option
from phantom_gym.core.tools import Action, Param, Tool
from phantom_gym.games.hazard_odds.boards import ASKED
from phantom_gym.games.phantom.rules.signals import SignalMode

WINNING_SCORE = 0.9

_LONGEST_TEXT = 400
_EXPECTED = f"a list of {ASKED} probabilities, each from 0 to 1 (write 25% as 0.25)"
_DECIMAL = r"(?:\d+\.?\d*|\.\d+)(?:e-?\d+)?"
_NUMBER = re.compile(rf"({_DECIMAL})\s*(?:(%)|/\s*({_DECIMAL}))?", re.IGNORECASE)


@dataclass(frozen=True, kw_only=True)
class OddsOptions(Options):
    signal: SignalMode = option("count", "What an open cell tells about its neighbours.")


def _read_odds(value: Any) -> list[float]:
    """Reads a list, an array, or text with commas. A bare 25 is refused, as 1 would be unclear."""
    if isinstance(value, str) and len(value) <= _LONGEST_TEXT:
        value = value.strip().strip("[]()").split(",")
    elif getattr(value, "shape", None) == (ASKED,):
        value = value.tolist()
    if not isinstance(value, list | tuple) or len(value) != ASKED:
        raise ValueError(_EXPECTED)
    return [_read_chance(member) for member in value]


def _read_chance(value: Any) -> float:
    """Reads 0.25, "0.25", "25%" and "1/4" alike."""
    is_text = isinstance(value, str) and len(value) <= _LONGEST_TEXT
    if is_text and (written := _NUMBER.fullmatch(value.strip().strip("\"'"))):
        divisor = 100 if written[2] else float(written[3] or 1)
        value = float(written[1]) / divisor if divisor else None
    if not isinstance(value, Real) or isinstance(value, bool) or value < 0 or not value <= 1:
        raise ValueError(_EXPECTED)
    return float(value)


EXAMPLE = [0.1, 0.25, 0.5, 0.4, 0.8]
TOOL = Tool(
    "state_odds",
    "States the chance that each asked cell is a hazard, and ends the game.",
    (
        Param(
            "odds",
            f"{ASKED} probabilities from 0 to 1, in the order in which the cells are asked.",
            {"type": "array", "items": {"type": "number"}},
            _read_odds,
            EXAMPLE,
        ),
    ),
)


def state_odds(odds: Sequence[float]) -> Action:
    return Action(TOOL.name, {"odds": list(odds)})


def _squared_error(stated: Sequence[float], true: Sequence[float]) -> float:
    return fmean((given - right) ** 2 for given, right in zip(stated, true, strict=True))


def score(stated: Sequence[float], true: Sequence[float]) -> float:
    """The share of the best constant answer's squared error that the stated odds remove."""
    if len(set(stated)) == 1:  # Rounding must not pay a constant that is the mean.
        return 0.0
    return max(0.0, 1 - _squared_error(stated, true) / _squared_error([fmean(true)] * ASKED, true))


def errors(stated: Sequence[float], true: Sequence[float]) -> dict[str, float]:
    safest = [right for given, right in zip(stated, true, strict=True) if given == min(stated)]
    return {
        "squared_error": _squared_error(stated, true),
        "bias": fmean(stated) - fmean(true),
        "extra_risk": fmean(risk - min(true) for risk in safest),
    }
