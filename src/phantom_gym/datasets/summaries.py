"""Positions in which the model writes a memory: the summaries that `summary:N` would ask for."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

from phantom_gym.core.chance import sample
from phantom_gym.core.episode import Episode
from phantom_gym.core.facts import Fact, SummaryForm
from phantom_gym.core.memory import Summarised, token_count
from phantom_gym.datasets.grading import SummaryKey, dump_position
from phantom_gym.dialogue.parsing import Message

_DROP_CHANCE, _STALE_CHANCE = 0.15, 0.3
_MOST_FOR_A_COPY = 0.75
"""Where the old summary would earn more than this, too little has changed to learn from."""


class SummaryTask(NamedTuple):
    """A moment at which the history has outgrown the memory."""

    play: str
    """Whether a `sound` or a `sloppy` writer wrote the old summary."""
    number: int
    """The last turn that it covers, counted from 1."""
    episode: Episode
    request: list[Message]
    old_summary: str
    reports: str
    facts: Sequence[Fact]
    """All that follows from the old summary and the reports."""
    flawless: str
    key: SummaryKey

    def prompt(self) -> list[Message]:
        return self.request

    def reply(self) -> Message:
        return {"role": "assistant", "content": self.flawless}

    def position(self) -> str:
        return dump_position(self.episode.game, {"summary": self.key._asdict()})


def pick_summaries(episode: Episode, memory: Summarised, most: int) -> list[SummaryTask]:
    """Up to `most` tasks on the episode's board, drawn at random."""
    rng = Random(f"summaries/{episode.game.scenario.id}/{episode.seed}")
    tasks = list(_tasks(episode.restarted(), memory, rng))
    return sorted(sample(rng, tasks, min(most, len(tasks))), key=lambda task: task.number)


def _tasks(episode: Episode, memory: Summarised, rng: Random) -> Iterator[SummaryTask]:
    """Plays the board soundly, and keeps a history as the memory does."""
    game, view, form = episode.game, episode.view(), episode.game.summary_form
    assert form is not None
    everything = shown = game.knowledge(view)  # `shown` has the old summary in place of the past.
    history: list[Message] = []
    play, old = "sound", ""
    true: Sequence[Fact] = ()
    while not episode.done:
        move = game.best_action(everything)
        history.append({"role": "user", "content": view.text})
        if game.only_move(view) is None:
            history.append({"role": "assistant", "content": game.reply_form.write(move, None)})
        result, view = episode.act(move.tool, **move.arguments).result, episode.view()
        texts = [message["content"] for message in history]
        if sum(map(token_count, [*texts, view.text])) > memory.size and not episode.done:
            before, true, held = true, everything.facts_to_note() or (), shown.facts_to_note() or ()
            key, flawless = _key(form, held, true, memory.size // 2), form.write(held)
            fits = token_count(flawless) <= key.tokens
            if key.wanted and fits and key.share(form, old) <= _MOST_FOR_A_COPY:
                prompt = memory.request(episode.briefing, history)
                prompt[-1]["content"] += f"\n\n{form.instructions}"
                number, reports = episode.call_count, "\n\n".join(texts[bool(old) :])
                yield SummaryTask(play, number, episode, prompt, old, reports, held, flawless, key)
            play = "sloppy" if rng.random() < 0.5 else "sound"
            shown = everything.with_only(_faulty(true, before, rng) if play == "sloppy" else true)
            old = form.write(shown.facts_to_note() or ())
            history = [memory.message(old)]
        everything, shown = everything.after(view, result), shown.after(view, result)


def _key(form: SummaryForm, held: Sequence[Fact], true: Sequence[Fact], tokens: int) -> SummaryKey:
    """A writer cannot mend a fault that nothing in its prompt reveals, so those do not count."""
    told, real = ({Fact(*fact[:2]) for fact in facts} for facts in (held, true))
    return SummaryKey(form.write(sorted(told & real)), form.write(sorted(told ^ real)), tokens)


def _faulty(true: Sequence[Fact], before: Sequence[Fact], rng: Random) -> list[Fact]:
    """It drops some facts, and keeps some that have stopped being true."""
    now = {fact[:2] for fact in true}
    stale = [fact for fact in before if fact[:2] not in now and rng.random() < _STALE_CHANCE]
    return [fact for fact in true if rng.random() >= _DROP_CHANCE] + stale
