"""Concentration's score, which is also its reward."""

from phantom_gym.core.results import Outcome
from phantom_gym.games.concentration.rules import POINTS_A_PAIR, Table


def score(table: Table, budget: int, show_mismatch: bool) -> float:
    pairs = table.deal.layout.pairs
    turns = table.steps if table.end == "won" else budget  # So that quitting never pays.
    return table.cleared / pairs * min(1.0, (4 if show_mismatch else 6) * pairs / turns)


def outcome(table: Table, earned: float) -> Outcome:
    left_face_up = table.seen >> table.last[0][0] & 1 if len(table.last) == 1 else 0
    metrics: dict[str, float] = {
        "pairs_cleared": table.cleared,
        "points": POINTS_A_PAIR * table.cleared,
        "reflips": table.reflips + left_face_up,
        "rejected_actions": table.rejected,
        "turns": table.steps,
    }
    return Outcome(table.end == "won", earned, earned, metrics)
