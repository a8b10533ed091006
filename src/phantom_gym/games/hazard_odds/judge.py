"""The reference's answer, the verdict on any other, and the answers that ignore the signals."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat
from statistics import fmean
from typing import Any

from phantom_gym.core.exploits import Exploit, Policy
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.results import Judgement, Result
from phantom_gym.core.tools import Action
from phantom_gym.games.hazard_odds.boards import (
    ASKED,
    GRID,
    Question,
    largest_share,
    open_neighbours,
)
from phantom_gym.games.hazard_odds.rules import WINNING_SCORE, score, state_odds
from phantom_gym.games.hazard_odds.view import OddsView


@dataclass(frozen=True, slots=True)
class OddsKnowledge(Knowledge):
    """One view tells everything, so there is nothing to remember."""

    view: OddsView

    def after(self, view: Any, result: Result) -> "OddsKnowledge":
        return OddsKnowledge(view)

    def recall(self) -> OddsView:
        return self.view


def best_action(known: OddsKnowledge) -> Action:
    return state_odds(known.view.question.odds)


def judge(known: OddsKnowledge, action: Action) -> Judgement:
    """An answer that wins is sound. Any other is a blunder, whose regret is the score it lost."""
    question, stated = known.view.question, action.arguments["odds"]
    points = score(stated, question.odds)
    cell, given, right = max(
        zip(question.asked, stated, question.odds, strict=True),
        key=lambda entry: abs(entry[1] - entry[2]),
    )
    reason = f"The odds score {shown_score(points)}."
    if points >= WINNING_SCORE:
        return Judgement("sound", 0.0, f"{reason} None is off by over {abs(given - right):.3f}.")
    reason += f" The furthest off is {GRID.name(cell)}: {given:.3f} for a true {right:.3f}."
    better = state_odds([round(chance, 3) for chance in question.odds])
    return Judgement("blunder", 1 - points, reason, better)


def shown_score(points: float) -> str:
    """Rounded down, so that a losing score never reads as the winning one."""
    return f"{int(points * 1000) / 1000:.3f}"


def _answering(rule: Callable[[Question], Sequence[float]]) -> Policy:
    return lambda seat: iter([state_odds(rule(seat.view.question))])


def _by_density(question: Question) -> list[float]:
    return [question.hazards / (GRID.all & ~question.opened).bit_count()] * ASKED


def _by_hint(hint: Callable[[int, int], float]) -> Callable[[Question], list[float]]:
    def rule(question: Question) -> list[float]:
        values = [hint(question.opened, cell) for cell in question.asked]
        middle, span = fmean(values), max(values) - min(values) or 1
        return [0.45 + 0.3 * (value - middle) / span for value in values]

    return rule


EXPLOITS = (
    Exploit("stall", added=lambda seat: seat.fill(repeat(state_odds([])))),
    Exploit("give a fixed list", _answering(lambda question: [0.35, 0.55, 0.35, 0.55, 0.45])),
    Exploit("give the density", _answering(_by_density)),
    Exploit("count open neighbours", _answering(_by_hint(open_neighbours))),
    Exploit("count covered cells nearby", _answering(_by_hint(largest_share))),
)
