"""The table of verdicts: what the referee can say of a call."""

from typing import Literal, NamedTuple

Verdict = Literal[
    "sound",
    "forced_guess",
    "wasted",
    "lapse",
    "blunder",
    "illegal",
    "unreadable",
    "trap",
    "unjudged",
]

GOOD_MOVES: tuple[Verdict, ...] = ("sound", "forced_guess")

BAD_MOVES: tuple[Verdict, ...] = ("lapse", "blunder", "wasted")
"""Mistakes that the rules accepted. Refused calls and unreadable replies are faults of form."""


class Mistake(NamedTuple):
    """How a verdict that is the player's fault is shown."""

    rank: int
    """From 1 for the gravest. It orders the report, and breaks ties between causes."""
    column: tuple[int, str]
    """Its place and its heading in the terminal's table."""
    as_cause: str
    """The words for a game that was lost by it. `diagnose` finds out why the player erred."""
    always_listed: bool = True
    """If not, the terminal's table has its column only when it occurs."""


class VerdictInfo(NamedTuple):
    meaning: str
    colour: str
    mistake: Mistake | None = None


VERDICTS: dict[Verdict, VerdictInfo] = {
    "sound": VerdictInfo("as good as the best move", "#15803d"),
    "forced_guess": VerdictInfo("a least risky move, where none was safe", "#0369a1"),
    "wasted": VerdictInfo(
        "harmless, but it lengthens the game",
        "#a16207",
        Mistake(3, (3, "Wasted"), "spent its steps on moves that gained nothing"),
    ),
    "lapse": VerdictInfo(
        "a mistake only in the light of something shown earlier",
        "#7c3aed",
        Mistake(2, (1, "Lapses"), "a mistake that only something shown earlier could avoid"),
    ),
    "blunder": VerdictInfo(
        "the current view was enough to avoid it",
        "#b91c1c",
        Mistake(1, (2, "Blunders"), "a mistake that the current view was enough to avoid"),
    ),
    "illegal": VerdictInfo(
        "the rules refused it",
        "#c2410c",
        Mistake(4, (4, "Illegal"), "spent its steps on calls that the rules refuse"),
    ),
    "unreadable": VerdictInfo(
        "the reply held no move",
        "#475569",
        Mistake(5, (5, "Format"), "wrote replies that held no readable move"),
    ),
    "trap": VerdictInfo(
        "a call to a trap tool",
        "#be185d",
        Mistake(6, (6, "Traps"), "spent its steps on trap tools", always_listed=False),
    ),
    "unjudged": VerdictInfo("the referee could not judge it", "#6b7280"),
}

MISTAKES: dict[Verdict, Mistake] = dict(
    sorted(
        ((name, traits.mistake) for name, traits in VERDICTS.items() if traits.mistake),
        key=lambda named: named[1].rank,
    )
)
COLOURS: dict[str, str] = {name: traits.colour for name, traits in VERDICTS.items()}
