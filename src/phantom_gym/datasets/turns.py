"""Plays a board soundly and sloppily, and picks the turns that are worth grading."""

import json
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from random import Random
from typing import Any, Literal, NamedTuple

from phantom_gym.core.chance import sample
from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError
from phantom_gym.core.facts import Cell, Fact
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.results import Result
from phantom_gym.core.tools import Action
from phantom_gym.core.view import View
from phantom_gym.datasets.grading import (
    GROUP_END,
    NotesKey,
    as_many_as_fit,
    dump_position,
    move_credit,
    notes_rule,
    write_notes,
)
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.dialogue.prompts import paragraphs

Play = Literal["sound", "sloppy"]

_SLIP_CHANCE = 0.25
_MOVES_SAMPLED = 32


class NoteFacts(NamedTuple):
    """The facts that bear on one turn's notes."""

    wanted: Sequence[Fact]
    """Those that the prompt holds, and that are live after the reference's move."""
    written: Sequence[Fact]
    """Those that the reference writes down."""
    true: Sequence[Fact]
    """All that were shown and still hold."""


@dataclass(frozen=True)
class SampledTurn:
    """A game just before one of its turns."""

    play: Play
    dialogue: Dialogue
    everything: Knowledge
    """All that the player has been shown, which is what the referee judges by."""
    shown: Knowledge
    """What the turn's prompt tells."""
    move: Action
    """The reference's move, chosen from the prompt alone."""
    notes: NoteFacts | None
    """None without a notepad, and in a game that gives no facts."""
    written: str
    """The notes that the reference writes."""

    @property
    def number(self) -> int:
        """The turn's number, counted from 1."""
        return self.dialogue.episode.call_count + 1

    def prompt(self) -> list[Message]:
        system, *others = self.dialogue.messages()
        rule = None if self.notes is None else notes_rule(self.dialogue.episode.game.notes_hint)
        return [system | {"content": paragraphs(system["content"], rule)}, *others]

    def reply(self, move: Action | None = None, notes: str | None = None) -> Message:
        """The reference's reply, or one with another move or other notes."""
        notes = self.written if notes is None else notes
        # Nine letters and digits, which is all that some chat templates accept.
        return as_reply(self.dialogue, move or self.move, notes, f"call{self.number:05}")

    def position(self) -> str:
        """Each earlier turn must have made one call."""
        episode, key = self.dialogue.episode, None
        if self.notes is not None and self.notes.wanted:
            wanted, written, true = self.notes
            named = {fact[:2] for fact in wanted}
            others = [fact for fact in true if fact[:2] not in named]
            key = NotesKey(write_notes(wanted), min(len(wanted), len(written)), write_notes(others))
        task: dict[str, Any] = {"memory": str(self.dialogue.memory), "notes": key and key._asdict()}
        if (snapshot := episode.game.snapshot(episode.state, self.everything)) is None:
            task |= {"board": episode.board, "calls": [step[:2] for step in episode.steps]}
        else:
            task["snapshot"] = snapshot
        return dump_position(episode.game, task)


def pick_turns(start: Dialogue, most: int) -> list[SampledTurn]:
    """Up to `most` turns on the dialogue's board, drawn at random from those worth grading."""
    rng = Random(f"positions/{start.episode.game.scenario.id}/{start.episode.seed}")
    turns = [*_play(start.fork(), rng, 0.0), *_play(start.fork(), rng, _SLIP_CHANCE)]
    distinct: dict[str, SampledTurn] = {}
    for turn in turns:  # The sloppy game is the sound one until it first slips.
        distinct.setdefault(json.dumps(turn.dialogue.messages()), turn)
    shuffled = sample(rng, distinct.values(), len(distinct))
    picked = islice((turn for turn in shuffled if _is_worth_grading(turn, rng)), most)
    return sorted(picked, key=lambda turn: (turn.play == "sloppy", turn.number))


def follow(dialogue: Dialogue, turns_kept: int, play: Play = "sound") -> Iterator[SampledTurn]:
    """Yields each turn as the reference meets it. The caller replies, with the turn's own notes.

    Under a window, the reference reads the last `turns_kept` turns.
    """
    episode, memory, game = dialogue.episode.plain, dialogue.memory, dialogue.episode.game
    behind = episode.restarted()  # It meets the views of the turns that played themselves.
    everything = shown = game.knowledge(behind.view())
    window: deque[tuple[View, Result]] = deque([(behind.view(), {})], maxlen=turns_kept + 1)
    true: dict[Cell, list[Fact]] = {}
    notes, written = None, ""
    while not dialogue.done:
        for tool, arguments, result, _, _ in episode.steps_after(behind.call_count):
            behind.act(tool, **arguments)
            window.append((behind.view(), result))
            everything = everything.after(*window[-1])
        if memory.holds_everything:
            shown = everything
        elif notes is not None:
            shown = shown.with_only(notes.written).after(*window[-1])
        else:
            shown = game.knowledge(window[0][0])
            for seen, told in islice(window, 1, None):
                shown = shown.after(seen, told)
            shown = shown.with_notes(written) if written else shown
        move = game.best_action(shown)
        if memory.notepad:
            notes = _notes(dialogue, everything, shown, move, true)
            written = shown.notes() if notes is None else write_notes(notes.written)
        yield SampledTurn(play, dialogue.fork(), everything, shown, move, notes, written)


def _play(dialogue: Dialogue, rng: Random, slip_chance: float) -> Iterator[SampledTurn]:
    episode, memory, game = dialogue.episode, dialogue.memory, dialogue.episode.game
    for turn in follow(dialogue, memory.turns_kept or 0, "sloppy" if slip_chance else "sound"):
        lacks_facts = memory.notepad and turn.notes is None
        if lacks_facts and turn.everything.recall().text != episode.view().text:
            raise UsageError(
                f"{game.name} needs notes, but gives no facts to grade them by. Choose the "
                "memory mode full, perfect or window:K. If the game is your own, you can also add "
                "the methods live_facts and with_only to its Knowledge class."
            )
        yield turn
        slip = _slip(episode, rng) if rng.random() < slip_chance else None
        dialogue.reply(turn.reply(slip or game.best_action(turn.everything)))


def _slip(episode: Episode, rng: Random) -> Action | None:
    """A random move, or else the last one again. A slip that ends the game leaves no position."""
    slips = [episode.game.random_action(episode.view(), rng)]
    if (last := episode.last_step) is not None:
        slips.append(Action(last.tool, last.arguments))
    return next((s for s in slips if not episode.fork().act(s.tool, **s.arguments).done), None)


def _notes(
    dialogue: Dialogue,
    everything: Knowledge,
    shown: Knowledge,
    move: Action,
    true: dict[Cell, list[Fact]],
) -> NoteFacts | None:
    """The facts for this turn's notes. It also updates `true`, each cell's latest facts."""
    episode, held = dialogue.episode.fork(), shown.facts_to_note()
    if held is None:
        return None
    if any(not content.strip() or GROUP_END.search(content) for _, content, _ in held):
        raise UsageError(
            f"The facts of {episode.game.name} cannot be written as notes. A fact's content must "
            "not be blank, or hold a ; or a line break."
        )
    for row, tokens in enumerate(episode.view().data["cells"]):
        in_view = (Fact((row, col), str(token)) for col, token in enumerate(tokens))
        true |= {fact.cell: [fact] for fact in in_view if fact.content.isalnum()}
    live: dict[Cell, list[Fact]] = {}
    for fact in everything.live_facts() or ():
        live.setdefault(fact.cell, []).append(fact)
    true |= live
    step = episode.act(move.tool, **move.arguments)
    after = () if step.done else everything.after(episode.view(), step.result).live_facts()
    still_live = {fact.cell for fact in after or ()}
    wanted = [fact for fact in held if fact.cell in still_live]
    # It keeps the others too if they fit, or its notes would show how the move turns out.
    spare = [fact for fact in held if fact.cell not in still_live]
    written = as_many_as_fit(wanted + spare, dialogue.memory)
    return NoteFacts(wanted, written, [fact for facts in true.values() for fact in facts])


def _is_worth_grading(turn: SampledTurn, rng: Random) -> bool:
    """Whether the prompt alone shows a sound move, and at most half the legal moves are sound."""
    episode, game = turn.dialogue.episode, turn.dialogue.episode.game
    if turn.notes and turn.shown.facts_to_note() and not (turn.notes.wanted and turn.notes.written):
        return False  # The notes could not have their half of the grade.
    if any(game.judge(k, turn.move).verdict != "sound" for k in (turn.shown, turn.everything)):
        return False
    moves = legal_moves(episode, rng)
    unsound = (move for move in moves if move_credit(episode, turn.everything, move))
    half = (len(moves) + 1) // 2
    found = list(islice(unsound, half))
    if len(found) < half:
        return False
    if turn.shown.recall().text == turn.everything.recall().text:
        return True
    # If a mistake looks sound from the prompt, then the reference's move was right by luck.
    return all(game.judge(turn.shown, move).verdict != "sound" for move in chain(found, unsound))


def legal_moves(episode: Episode, rng: Random) -> Sequence[Action]:
    """All the legal moves if the game lists them, and else a sample."""
    game, view = episode.game, episode.view()
    if (listed := game.legal_actions(view)) is not None:
        return listed
    drawn = (game.random_action(view, rng) for _ in range(_MOVES_SAMPLED))
    return list({repr(move): move for move in drawn}.values())
