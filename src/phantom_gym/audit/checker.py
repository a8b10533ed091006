"""Checks that a game keeps the contract. The built-in games pass the same checks."""

import json
import math
import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any
from xml.etree import ElementTree

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import describe
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.players import Player, Reference, play, player
from phantom_gym.core.registry import ScenarioName, find_scenarios, make
from phantom_gym.core.replies.families import without_thinking
from phantom_gym.core.results import Step
from phantom_gym.core.tools import Action
from phantom_gym.core.verdicts import VERDICTS
from phantom_gym.core.view import View

_LONGEST_GAME = 20_000

Start = Callable[..., Episode]


def check_game(name: ScenarioName, seeds: int = 3, **options: Any) -> None:
    """Tests that a game keeps the rules that every interface relies on, by playing it.

    It checks the boards, views, memory, judge, scores, forks, refusals and reply form, and that the
    reference player wins. It returns None if all is well. At the first fault it raises
    AssertionError, which names the scenario, the seed and the rule that was broken.

    - `name` is a game's name, for all its scenarios, or a scenario's id or file.
    - `seeds` is how many boards of each scenario to play.
    - `options` are the game's, as in `make`.
    """
    checks = _boards, _views, _reference, _memory, _bad_moves, _scores, _forks, _refusals, _replies
    for scenario, seed, check in product(find_scenarios([name]), range(seeds), checks):
        try:
            check(partial(make, scenario, seed, **options))
        except AssertionError as fault:
            raise AssertionError(f"{scenario.id}, seed {seed}: {fault}") from None


def _require(holds: object, rule: str) -> None:
    if not holds:
        raise AssertionError(rule)


@contextmanager
def _required(rule: str) -> Iterator[None]:
    """Any error in the block breaks the rule."""
    try:
        yield
    except AssertionError:
        raise
    except Exception as error:
        raise AssertionError(f"{rule}: {describe(error)}") from error


def _survives_json(value: Any) -> bool:
    try:
        return bool(json.loads(json.dumps(value, allow_nan=False)) == value)
    except (TypeError, ValueError):
        return False


def _moves(episode: Episode, mover: Player) -> Iterator[Step]:
    mover.begin(episode.briefing, episode.tools)
    result = None
    for _ in range(_LONGEST_GAME):
        action = None if episode.done else mover.act(episode.view(), result)
        if action is None:
            return
        step = episode.act(action[0], **action[1])
        result = step.result
        yield step
    raise AssertionError("the game must end")


def _boards(start: Start) -> None:
    episode = start()
    _require(episode.board == start().board, "a seed must always give the same board")
    _require(_survives_json(episode.board), "the board must be plain JSON")
    _require(start(max_steps=1).board == episode.board, "max_steps must not change the board")
    with _required("a board must be picklable, so that workers can send it"):
        pickle.dumps(episode.native_board)
    loaded = start(board=episode.board)
    _require(loaded.board == episode.board, "make(board=...) must take the board back")
    play(episode, player("reference"))
    play(loaded, player("reference"))
    _require(loaded.steps == episode.steps, "a stored board must play like the one it came from")


def _views(start: Start) -> None:
    episode = start()
    for _ in _moves(episode, player("random")):
        view = episode.view()
        _require(view.game == episode.game.name, "View.game must be the game's name")
        _require(view.text.strip(), "a view must have text")
        _require(_survives_json(view.data), "view.data must be plain JSON")
        cells = view.data.get("cells")
        _require(
            isinstance(cells, list) and all(isinstance(row, list | str) for row in cells),
            'view.data must hold cells: under the key "cells", a list of rows of tokens',
        )
    for shown in (episode.view(), episode.game.truth(episode.state)):
        with _required("the SVG must be well formed"):
            ElementTree.fromstring(shown.svg)


def _reference(start: Start) -> None:
    episode, reference = start(), Reference()
    for step in _moves(episode, reference):
        _require(step.ok, f"the reference's calls must be accepted: {step}")
        verdict = episode.game.judge(reference.knowledge, Action(step.tool, step.arguments)).verdict
        _require(verdict == "sound", f"the reference's moves must be sound: {step} is {verdict}")
    outcome = episode.outcome()
    _require(outcome.won and episode.status == "won", "the reference must win")
    _require(math.isclose(outcome.score, 1), "the reference must score 1")
    no_step_to_spare = start(max_steps=episode.state.steps)
    _require(play(no_step_to_spare, Reference()).won, "a win on the last allowed step must count")


def _memory(start: Start) -> None:
    episode, reference = start(), Reference()
    for _ in _moves(episode, reference):
        known = reference.knowledge
        assert known is not None
        with _required("Knowledge.recall must not fail"):
            recalled = known.recall()
            _require(isinstance(recalled, View), "Knowledge.recall must give a view")
            _require(recalled.text.strip(), "the view that Knowledge.recall gives must have text")
        with _required("Knowledge.notes must not fail"):
            notes = known.notes()
            _require(isinstance(notes, str), "Knowledge.notes must give text")
        with _required("Knowledge.with_notes must not fail"):
            noted = episode.game.knowledge(episode.view()).with_notes(notes)
            _require(isinstance(noted, Knowledge), "Knowledge.with_notes must give a Knowledge")


def _bad_moves(start: Start) -> None:
    episode, verdicts = start(), set[str]()
    known = episode.game.knowledge(episode.view())
    for step in _moves(episode, player("random")):
        if step.ok:
            with _required("Game.judge must not fail"):
                verdict, regret, reason, better = episode.game.judge(known, Action(*step[:2]))
            _require(verdict in VERDICTS, f"the verdict {verdict!r} must be in {list(VERDICTS)}")
            _require(0 <= regret < math.inf, f"a regret must be 0 or more, and finite: {regret!r}")
            _require(isinstance(reason, str) and reason, "a judgement must give a reason")
            _require(
                better is None or better[0] in episode.game.tools_by_name,
                "a judgement's better move must name one of the game's tools",
            )
        verdicts.add(verdict if step.ok else "illegal")
        known = known.after(episode.view(), step.result)
    _require(
        episode.status == "won" or verdicts != {"sound"},
        "the judge must find a bad move in a game that was not won",
    )


def _scores(start: Start) -> None:
    for reward in ("rubric", "score"):
        for name in ("reference", "random"):
            episode, total = start(reward=reward), 0.0
            for step in _moves(episode, player(name)):
                _require(_survives_json(step.result), "a result must be plain JSON")
                total += step.reward
                if episode.game.step_rewards_sum:
                    matches = math.isclose(total, episode.outcome().reward, abs_tol=1e-9)
                    _require(matches, "with step_rewards_sum, step rewards must sum to the reward")
            outcome = episode.outcome()
            _require(0 <= outcome.score <= 1, "the score must lie from 0 to 1")
            _require(_survives_json(outcome.metrics), "the metrics must be plain JSON")
            parts = set(episode.game.reward_parts)
            _require(parts <= outcome.metrics.keys(), "each name in reward_parts must be a metric")
            _require(
                reward != "score" or outcome.reward == outcome.score,
                'with reward="score", the reward must equal the score',
            )


def _forks(start: Start) -> None:
    episode = start()
    before, twin = episode.view().data, episode.fork()
    play(twin, player("random"))
    _require(episode.view().data == before, "playing a fork must not change the original")
    play(episode, player("random"))
    _require(episode.steps == twin.steps, "the same calls must give the same results")


def _refusals(start: Start) -> None:
    episode = start(max_steps=3)
    for _ in range(3):
        _require(not episode.done, "the budget must allow max_steps steps")
        _require(not episode.act("no_such_tool").ok, "an unknown tool must be refused")
    _require(episode.budget == 3, "step_budget must give the steps that an episode may take")
    _require(episode.status == "truncated", "refused calls must use up the budget")
    _require(not episode.outcome().won, "refused calls must not win")


def _replies(start: Start) -> None:
    episode = start()
    form = episode.game.reply_form
    play(episode, Reference())
    for action in [form.example, *(Action(step.tool, step.arguments) for step in episode.steps)]:
        for notes in (None, 'a "note"\non two lines'):
            text = form.write(action, notes)
            with _required(f"the reply form cannot read {text!r}"):
                reading = form.read(without_thinking(text), notes is not None)
            _require(reading == ((action,), notes), f"the reply form misreads {text!r}")
            _require(form.is_exact(text), f"is_exact must accept what the form writes: {text!r}")
