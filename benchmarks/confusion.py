"""Prints the diagnosis page's tables, in Markdown.

    python benchmarks/confusion.py [BOARDS [FIRST_SEED [WORD ...]]]

Scripted agents, each with one planted fault, play BOARDS boards (40) of Concentration and of each
ladder, from FIRST_SEED (2000) on. Up to BOARDS mistakes of each agent in each game are diagnosed.
Then memories with planted faults play BOARDS / 4 boards of Night Depot, of 64 reports each.
A WORD picks the agents and memories whose names hold it, such as `slips`.
"""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import phantom_gym
from phantom_gym.core.text import markdown_table
from phantom_gym.runs.diagnoses import CAUSES

sys.path.append(str(Path(__file__).parent.parent))
from tests.support.planted import PLANTED, marked
from tests.support.scripted_agents import CAUSE_OF_FAULT, GAMES, LEAN_NOTES, ScriptedAgent


def agents_of(game: str) -> Iterator[tuple[str, ScriptedAgent]]:
    for fault in CAUSE_OF_FAULT:
        yield fault, ScriptedAgent(fault)
    for notes, (own_game, reader) in LEAN_NOTES.items():
        if own_game == game:
            yield f"slips, and notes {notes}", ScriptedAgent("slips", reader=reader)


def rows(game: str, words: list[str], boards: int, seed: int, out: str) -> Iterator[list[object]]:
    agents = {name: agent for name, agent in agents_of(game) if any(w in name for w in words)}
    if not agents:
        return
    run = phantom_gym.evaluate(agents, game, n=boards, seed=seed, out=out, concurrency=1)
    findings = phantom_gym.diagnose(run, agents, limit=boards, concurrency=1)
    for name, agent in agents.items():
        planted = CAUSE_OF_FAULT[agent.fault]
        own = [finding for finding in findings if finding["player"] == name]
        counts = Counter(finding["cause"] for finding in own)
        turns = [finding["lost_at"] for finding in own if finding["cause"] == planted]
        found = f"{turns.count(GAMES[game][1].fault_turn)} of {len(turns)}" if any(turns) else ""
        share = f"{counts[planted] / len(own):.0%}" if own else ""
        yield [game, name, *(counts[cause] or "" for cause in CAUSES), share, found]


def memory_row(fault: str, boards: int, seed: int, out: str) -> list[object]:
    losers, reports = zip(*marked(fault, boards, seed, 64, out=out), strict=True)
    planted = PLANTED[fault][2]
    dated = sum(reports) if planted == "context" else ""
    return [fault, planted, len(losers), sum(losers), dated]


if __name__ == "__main__":
    boards = int(sys.argv[1]) if sys.argv[1:] else 40
    seed = int(sys.argv[2]) if sys.argv[2:] else 2000
    words = sys.argv[3:] or [""]
    with TemporaryDirectory() as out:
        body = [row for game in GAMES for row in rows(game, words, boards, seed, out)]
        faults = [fault for fault in PLANTED if any(word in fault for word in words)]
        traced = [memory_row(fault, max(1, boards // 4), seed, out) for fault in faults]
    print(markdown_table(["Game", "The agent", *CAUSES, "Own cause", "lost_at right"], body))
    head = ["The planted fault", "Lost by", "Missed orders", "lost_by right", "lost_at right"]
    print(f"\n{markdown_table(head, traced)}")
