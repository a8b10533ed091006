"""The scorecard of a bench: each player's levels and odds score, and what they rest on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from phantom_gym.core.levels import level_meaning
from phantom_gym.runs.digest import Digest
from phantom_gym.runs.intervals import UNIT, Estimate, board_means, estimate
from phantom_gym.runs.suites.levels import LevelFit, Tally, fit_level, mean_level
from phantom_gym.runs.suites.scorecard import (
    Figure,
    Scorecard,
    figure,
    figure_text,
    scorecard_title,
    settings_table,
)
from phantom_gym.runs.tables import Table

Card = Mapping[str, Any]
"""A player's part of the scorecard, or a ladder's part of that."""

HEADLINE_HEADER = ("Memory level (95%)", "Odds score (95%)", "Standard")
SHARES = {
    "lost_to_format": "Games lost to the format",
    "lost_to_cut_replies": "Games lost to cut-off replies",
    "cut_notes": "Games with notes that were cut",
}

_LEVELS_THAT_MATTER = 0.5
_SHARE_THAT_MATTERS = 0.1

# The words for values of `Digest.lost_by`.
_OTHER_CAUSES = {
    ("unreadable", "cut_off"): "the reply format: their replies could not be read",
    ("refused",): "refused calls, which used up their steps",
    ("context",): "prompts that did not fit the model's context",
}


def levels_of(scored: Sequence[Digest], bench: Mapping[str, Any]) -> dict[str, Any]:
    """A player's results. In an estimate of a level, 0 is "below 1" and 13 is "above 12"."""
    games = {ladder: [e for e in scored if e.game == ladder] for ladder in bench["ladders"]}
    fits = {ladder: fit_level(_tally(own), bench["top"]) for ladder, own in games.items() if own}
    odds = [episode for episode in scored if episode.game == bench["odds"]]
    return {
        "level": _headline(list(fits.values())) if fits.keys() == games.keys() else None,
        "ladders": {
            ladder: _ladder_card(ladder, own, fits[ladder]) if own else None
            for ladder, own in games.items()
        },
        "odds": _odds_card(odds) if odds else None,
        **_shares(scored),
        "warnings": [
            *(warning for n, fit in fits.items() for warning in _level_warnings(n, games[n], fit)),
            *_odds_warnings(odds),
        ],
    }


def ladder_fit(ladder: Card, top: int) -> LevelFit:
    """The fit behind a ladder's card, for its curve and for differences."""
    return fit_level({row["level"]: (row["wins"], row["games"]) for row in ladder["by_level"]}, top)


def level_text(level: float, top: int) -> str:
    return "below 1" if level < 1 else f"above {top}" if level > top else f"{level:.1f}"


def headline_text(player: Card) -> str:
    """The memory level in words, or why there is none."""
    ladders = player["ladders"].values()
    if player["level"] is None and ladders and all(ladders):
        return "none: ladders lie past both ends"
    return figure_text(player["level"])


def headline_cells(player: Card) -> list[str]:
    standard = "yes" if player["standard"] else "no"
    return [headline_text(player), figure_text(player["odds"]), standard]


def level_tables(card: Scorecard) -> list[Table]:
    """Each player's ladders, how models were asked, the marks, and last the headlines."""
    marks = [
        [
            name,
            mark["words"],
            *(level_text(level, card["top"]) for level in mark["ladders"].values()),
        ]
        for name, mark in card["marks"].items()
    ]
    ladders = next((mark["ladders"] for mark in card["marks"].values()), ())
    details = [
        *map(_ladder_table, card["players"]),
        settings_table(card, SHARES),
        Table("Where flawless notes reach", ["Player", "Its notes", *ladders], marks),
    ]
    headlines = [[player["player"], *headline_cells(player)] for player in card["players"]]
    return [
        *(table for table in details if table.rows),
        Table(scorecard_title(card), ["Player", *HEADLINE_HEADER], headlines),
    ]


def _ladder_table(player: Card) -> Table:
    rows = [
        [name, own["text"], own["meaning"], str(own["episodes"]), f"{own['lost_to_format']:.0%}"]
        for name, own in player["ladders"].items()
        if own is not None
    ]
    header = ["Ladder", "Level (95%)", "Wins half at", "Games", "Lost to format"]
    return Table(player["player"], header, rows)


def _tally(episodes: Iterable[Digest]) -> Tally:
    results = Counter((episode.level or 0, episode.status == "won") for episode in episodes)
    return {
        level: (results[level, True], results[level, True] + results[level, False])
        for level, _ in sorted(results)
    }


def _level_figure(level: Estimate, top: int, bound: str | None = None) -> Figure:
    mean, low, high = (level_text(value or 0, top) for value in level)
    text = mean if low == high else f"{mean} ({low} to {high})"
    return figure(level, f"{bound} {text}" if bound else text)


def _headline(fits: Sequence[LevelFit]) -> Card | None:
    level = mean_level(fits)
    if level is None:
        return None
    return {**_level_figure(level.estimate, fits[0].top, level.bound), "bound": level.bound}


def _ladder_card(name: str, episodes: Sequence[Digest], fit: LevelFit) -> Card:
    return {
        **_level_figure(fit.estimate, fit.top),
        "meaning": level_meaning(name, fit.estimate.mean),
        **_shares(episodes),
        "by_level": [
            {"level": level, "wins": wins, "games": games}
            for level, (wins, games) in _tally(episodes).items()
        ],
    }


def _odds_card(episodes: Sequence[Digest]) -> Card:
    score = estimate(board_means((episode.board, episode.score) for episode in episodes), UNIT)
    return {**figure(score), **_shares(episodes)}


def _shares(episodes: Sequence[Digest]) -> dict[str, float]:
    causes, count = Counter(episode.lost_by for episode in episodes), max(1, len(episodes))
    return {
        "episodes": len(episodes),
        "lost_to_format": (causes["unreadable"] + causes["cut_off"]) / count,
        "lost_to_cut_replies": causes["cut_off"] / count,
        "cut_notes": sum(episode.cut_notes > 0 for episode in episodes) / count,
    }


def _level_warnings(name: str, episodes: Sequence[Digest], fit: LevelFit) -> Iterator[str]:
    """A cause set the level if it took half the losses, or the level is higher without them."""
    losses = [episode for episode in episodes if episode.status != "won"]
    if fit.estimate.mean > fit.top:
        return
    for causes, words in _OTHER_CAUSES.items():
        others = [episode for episode in episodes if episode.lost_by not in causes]
        if (lost := len(episodes) - len(others)) and (
            2 * lost >= len(losses)
            or fit_level(_tally(others), fit.top).estimate.mean - fit.estimate.mean
            >= _LEVELS_THAT_MATTER
        ):
            yield (
                f"The level on {name} does not measure memory alone. Of {len(losses)} lost games, "
                f"{lost} were lost to {words}.{_advice(episodes, causes)}"
            )
    cut = sum(episode.cut_notes > 0 for episode in losses)
    if cut and cut >= _SHARE_THAT_MATTERS * len(losses):
        yield (
            f"On {name}, its notes were cut at the limit in {cut} of {len(losses)} lost games. "
            "What it wrote past the limit never reached the next turn."
        )


def _odds_warnings(episodes: Sequence[Digest]) -> Iterator[str]:
    for causes, words in _OTHER_CAUSES.items():
        lost = sum(episode.lost_by in causes for episode in episodes)
        if lost and lost >= _SHARE_THAT_MATTERS * len(episodes):
            yield (
                f"The odds score does not measure the sense of risk alone. Of {len(episodes)} "
                f"games, {lost} were lost to {words}.{_advice(episodes, causes)}"
            )


def _advice(episodes: Sequence[Digest], causes: Sequence[str]) -> str:
    counts = Counter(episode.lost_by for episode in episodes if episode.lost_by in causes)
    if counts["cut_off"]:
        return f" In {counts['cut_off']}, replies were cut off: raise --max-tokens."
    return " Try the other form of --tool-calls." if counts["unreadable"] else ""
