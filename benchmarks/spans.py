"""Prints the baselines page's tables on memory, in Markdown.

    python benchmarks/spans.py [BOARDS]

The first is each scenario's score with no memory. The others are the wins of `span:N` at each level
of each ladder. Every player plays the boards of seeds 0 to BOARDS - 1 (60).
"""

import sys
from statistics import fmean

import phantom_gym
from phantom_gym.core.results import Outcome
from phantom_gym.games.ladder import SIDES

SPANS = (0, 16, 48, 128, 400)
LEVELS = range(1, len(SIDES) + 1)


def outcomes(episodes: list[phantom_gym.Episode], span: int) -> list[Outcome]:
    return [phantom_gym.play(each.fork(), phantom_gym.player(f"span:{span}")) for each in episodes]


def print_table(header: list[object], rows: list[list[object]]) -> None:
    for cells in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, cells))} |")
    print(flush=True)


def no_memory_row(scenario: str, boards: int) -> list[object]:
    played = outcomes([phantom_gym.make(scenario, seed) for seed in range(boards)], 0)
    score, wins = fmean(o.score for o in played), fmean(o.won for o in played)
    return [f"`{scenario}`", f"{score:.2f} ({wins:.0%})"]


def span_rows(ladder: str, boards: int) -> list[list[object]]:
    rows: dict[int, list[object]] = {span: [f"`span:{span}`"] for span in SPANS}
    for level in LEVELS:
        episodes = [phantom_gym.make(ladder, seed, level=level) for seed in range(boards)]
        for span, row in rows.items():
            row.append(f"{100 * fmean(o.won for o in outcomes(episodes, span)):.0f}")
    return list(rows.values())


if __name__ == "__main__":
    boards = int(sys.argv[1]) if sys.argv[1:] else 60
    names = phantom_gym.scenarios()
    print_table(["Scenario", "`span:0`"], [no_memory_row(name, boards) for name in names])
    for name in names:
        if phantom_gym.make(name).game.is_ladder:
            print_table([f"`{name}`", *LEVELS], span_rows(name, boards))
