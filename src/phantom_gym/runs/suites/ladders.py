"""`phantom-1`, the suite of `bench`: a search on each of three ladders, and a game of odds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from phantom_gym.core.levels import level_label
from phantom_gym.core.players import NOTE_WRITERS, Reference
from phantom_gym.core.registry import make
from phantom_gym.core.tools import Action
from phantom_gym.core.usage import Usage
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.runs.digest import Digest, EpisodeKey
from phantom_gym.runs.suites.level_card import level_tables, level_text, levels_of
from phantom_gym.runs.suites.level_search import ASSUMED_LEVEL, LevelSearch
from phantom_gym.runs.suites.scorecard import Scorecard, player_card, whole_card
from phantom_gym.runs.suites.suite import Description, Results, Search, Suite, Task
from phantom_gym.runs.tables import Table

MARKS = {
    "notes:plain": {"shifting-pairs": 4.5, "dark-lake": 5.09, "fading-signals": 6.27},
    "notes:compact": {"shifting-pairs": 10.49, "dark-lake": 10.58, "fading-signals": 8.22},
    "notes:dense": {"shifting-pairs": 13.0, "dark-lake": 13.0, "fading-signals": 13.0},
}
"""The levels that a standard bench gives the built-in note-writers. A test plays them again."""

_PLAYED_LEVEL = 2
_WRONG_CALLS: dict[str, tuple[dict[str, Any], ...]] = {
    "shifting-pairs": ({"row": 9, "col": 9}, {"row": 0, "col": 0}, {"row": "x", "col": 0}),
    "dark-lake": tuple({"moves": moves} for moves in ("X", "U" * 17, "UUU", "D", "LLDDDL")),
    "fading-signals": tuple(
        {"cells": cells} for cells in ("x", [], [[9, 9]], [[0, 0]] * 2, [[0, 3]], [[0, 2]])
    ),
    "hazard-odds": ({"odds": [2] * 5}, {"odds": [0.5] * 5}, {"odds": [1, 1, 0.3, 0.5, 0.5]}),
}
"""Arguments that draw each refusal and a loss at seed 0 of that level, for the hash."""


@dataclass(frozen=True)
class LadderSuite(Suite):
    ladders: tuple[str, ...]
    top: int
    """The highest level of each ladder."""
    memory: str
    odds: str
    """The scenario that tests the sense of risk."""
    odds_boards: int

    command = "bench"
    default_players = ("span:16", "span:32", "span:64")  # Larger spans are slow to judge.
    stored_keys = (*Suite.stored_keys, "top", "ladders", "odds", "odds_boards")
    assumptions = (
        f"The search picks the levels. The likely figure is for a player of level {ASSUMED_LEVEL}, "
        "whose lost games end halfway, and the bound for one that plays every game at the top."
    )

    @property
    def games(self) -> tuple[str, ...]:
        return (*self.ladders, self.odds)

    def tasks(self, games: Sequence[str], memory: str | None) -> list[Task]:
        climbs = [
            Task(level_label(name, level), name, {"level": level}, memory or self.memory, True)
            for name in games
            if name != self.odds
            for level in range(1, self.top + 1)
        ]
        # A game of one turn has nothing to remember.
        return climbs + [Task(self.odds, self.odds, {}, None)] * (self.odds in games)

    def boards(self, n: int) -> int:
        return self.odds_boards

    def searches(self, bench: Description, results: Results) -> list[Search]:
        return [LevelSearch(name, bench["n"], bench["top"], results) for name in bench["ladders"]]

    def describe(
        self, games: Sequence[str], n: int, seed: int, earlier: Description | None = None
    ) -> dict[str, Any]:
        played = [*games, *([*earlier["ladders"], earlier["odds"]] if earlier else ())]
        return super().describe(games, n, seed) | {
            "top": self.top,
            "ladders": [name for name in self.ladders if name in played],
            "odds": self.odds if self.odds in played else None,
            "odds_boards": self.odds_boards,
        }

    def departures(self, description: Description) -> Iterator[str]:
        yield from super().departures(description)
        bench, memory = description["bench"], description["settings"]["memory"]
        if left_out := [g for g in self.games if g not in (*bench["ladders"], bench["odds"])]:
            yield f"it leaves out {', '.join(left_out)}"
        if memory != self.memory:
            yield f"the memory is {memory}, not {self.memory}"

    def scorecard(
        self,
        description: Description,
        digests: Sequence[Digest],
        unrecorded: Mapping[EpisodeKey, Usage],
    ) -> Scorecard:
        bench, memory, players = description["bench"], description["settings"]["memory"], []
        for name, stored in description["players"].items():
            episodes = [episode for episode in digests if episode.player == name]
            scored = [episode for episode in episodes if episode.status != "error"]
            spent = [usage for key, usage in unrecorded.items() if key[0] == name]
            has_odds = bench["odds"] and stored.get("built_in", name) not in NOTE_WRITERS
            finished = self._searches_are_over(scored, bench) and (
                not has_odds or sum(e.game == bench["odds"] for e in scored) >= bench["odds_boards"]
            )
            is_agent = memory == "own" and stored["kind"] in ("model", "function")
            card = player_card(name, episodes, spent, description, finished, "agent" * is_agent)
            players.append(card | levels_of(scored, bench))
        marks = self._marks(bench["ladders"]) if memory == self.memory and bench["ladders"] else {}
        caveats = list(self.departures(description))
        return whole_card(
            description, caveats, players, top=bench["top"], memory=memory, marks=marks
        )

    def tables(self, card: Scorecard) -> list[Table]:
        return level_tables(card)

    def explanation(self, card: Scorecard) -> list[str]:
        reach = [
            f"{m['text']} with {name.split(':')[1]} notes" for name, m in card["marks"].items()
        ]
        notes = (
            "The ladders measure note-keeping in 200 bytes, so the way in which a player writes "
            f"its notes sets most of its level: a flawless program reaches {', '.join(reach)}."
        )
        return [
            "A player's level on a ladder is where it wins half its games, and its memory level "
            "is the mean over the ladders. The odds score, from 0 to 1, is for stating the risk of "
            "covered cells.",
            *([notes] if reach else ()),
        ]

    def fixed_play(self) -> Iterator[Any]:
        sizes = [self.ladders, self.top, self.episodes, self.memory, self.odds, self.odds_boards]
        yield from (sizes, self.first_seed(1))
        for name in self.games:
            tasks = self.tasks([name], None)
            for task in tasks:
                episodes = [make(name, seed, **task.options) for seed in range(3)]
                yield from (
                    episodes[0].game.rules_version,
                    _seen(Dialogue(episodes[0], task.memory)),
                )
                yield from (episode.board for episode in episodes)
            start = make(name, 0, **tasks[:_PLAYED_LEVEL][-1].options)
            for form in ("native", "text"):
                dialogue = Dialogue(start.fork(), task.memory, tool_calls=form)
                yield from _wrong_replies(dialogue, _WRONG_CALLS[name])
                yield from _sound_play(dialogue)

    def _searches_are_over(self, scored: Sequence[Digest], bench: Description) -> bool:
        results = {(e.scenario, e.seed - bench["first_seed"]): e for e in scored}
        searches = self.searches(bench, lambda *board: results.get(board))
        return not any(search.most_left() for search in searches)

    def _marks(self, ladders: Sequence[str]) -> dict[str, Any]:
        marks = {}
        for name, levels in MARKS.items():
            own = {ladder: levels[ladder] for ladder in ladders if ladder in levels}
            mean = fmean(own.values())
            text, words = level_text(mean, self.top), NOTE_WRITERS[name]
            marks[name] = {"mean": mean, "text": text, "words": words, "ladders": own}
        return marks


def _seen(dialogue: Dialogue) -> list[Any]:
    """The next prompt, and how the game stands. The model's own replies are left out."""
    sent = [message["content"] for message in dialogue.messages() if message["role"] != "assistant"]
    episode = dialogue.episode
    return [sent, dialogue.tools, episode.status, round(episode.outcome().score, 6)]


def _wrong_replies(start: Dialogue, wrong_calls: tuple[dict[str, Any], ...]) -> Iterator[Any]:
    """Each way to go wrong, repeated until it ends the game."""
    tool = start.episode.tools[0].name
    actions = [Action(tool, arguments) for arguments in ({}, *wrong_calls)]
    replies = [as_reply(start, action, "é" * 999) for action in (*actions, Action("unknown", {}))]
    twice = {**replies[0], "tool_calls": replies[0]["tool_calls"] * 2}
    cases = [(reply, None) for reply in (*replies, twice, "", "Hm.")]
    for reply, finish_reason in (*cases, ("Hm", "length"), ("", "malformed_call")):
        dialogue = start.fork()
        while not dialogue.done:
            dialogue.reply(reply, finish_reason=finish_reason)
            yield _seen(dialogue)


def _sound_play(dialogue: Dialogue) -> Iterator[Any]:
    """A won game. No prompt repeats a move, so any sound choice of walk gives the same ones."""
    episode, player = dialogue.episode, Reference()
    while not dialogue.done:
        last = episode.last_step
        action = player.act(episode.view(), None if last is None else last.result)
        dialogue.reply(as_reply(dialogue, action, "notes"))
        yield _seen(dialogue)


PHANTOM_1 = LadderSuite(
    name="phantom-1",
    hash="878a989b9e9cb5f4",
    episodes=40,
    ladders=("shifting-pairs", "dark-lake", "fading-signals"),
    top=12,
    memory="notepad:200b",
    odds="hazard-odds",
    odds_boards=100,
)
