"""Who answers a run's probes: its models, the user's functions, and the built-in players."""

import json
import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.facts import cell_name
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.players import built_in, built_in_name
from phantom_gym.core.text import one_line
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.evaluation.addresses import safe_settings
from phantom_gym.evaluation.diagnosis.experiment import Experiment, Request, Response
from phantom_gym.evaluation.entrants import Entrant, read_entrants
from phantom_gym.evaluation.plan import checked_entrants
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.models.credentials import HIDDEN
from phantom_gym.runs.run import Run

_log = logging.getLogger(__name__)


class Unreachable(Exception):
    """A player that cannot be asked again. The message says why, and what would help."""


def name_players(players: Any, run: Run, settings: RunSettings) -> dict[str, Any]:
    """The user's `players` by their names in the run. A list is named as `evaluate` names it."""
    if players is None or (isinstance(players, Mapping | list | tuple) and not players):
        return {}
    if not isinstance(players, Mapping):
        players = {
            entrant.name: entrant.name if entrant.kind == "model" else entrant.agent
            for entrant in read_entrants(players, settings)
        }
    known = dict.fromkeys(digest.player for digest in run.digests())
    for name in players:
        if name not in known:
            raise UsageError(one_line(unknown("player", name, known)))
    return dict(players)


def find_respondent(name: str, run: Run, given: Mapping[str, Any], own: RunSettings) -> Entrant:
    """The player of that name, as it played the run. `own` holds the user's changes."""
    stored = run.description.get("players", {}).get(name, {})
    kind = stored.get("kind")
    if kind == "player":
        raise Unreachable(f"{name} cannot be diagnosed: a Player object reads no prompts.")
    if name in given:
        agent = given[name]
    elif kind == "model":
        agent = stored["model"]
    elif kind != "function" and built_in_name(stored.get("built_in", name)):
        agent = stored.get("built_in", name)
    else:
        is_function = kind == "function"
        what = "a function, which a run cannot store" if is_function else "not described in the run"
        raise Unreachable(
            f"{name} is {what}. To ask it again, pass it in `players` from Python: "
            f"phantom_gym.diagnose(run, players={{{name!r}: ...}})."
        )
    settings = _model_settings(name, stored, own) if kind == "model" else own
    (entrant,) = checked_entrants({name: agent}, settings)
    if entrant.kind == "player":
        raise Unreachable(f"{name} must be a function of messages and tools, not a Player object.")
    return entrant


def _model_settings(name: str, stored: Mapping[str, Any], own: RunSettings) -> RunSettings:
    """The settings that a model played with. Keys come from the environment or the user."""
    arguments = stored.get("model_args", {})
    if left_out := [key for key, value in arguments.items() if HIDDEN in repr(value)]:
        _log.warning("The run does not store %s of %s.", ", ".join(left_out), one_line(name))
    if HIDDEN in (stored.get("base_url") or "") and not own.base_url:
        raise UsageError(f"The address of {name} held a key, which is not stored. Give --base-url.")
    kept = {key: value for key, value in arguments.items() if key not in left_out}
    safe = safe_settings(stored["model"], {**stored, "model_args": kept}, own.shaping("model"))
    return own.model_copy(update={k: stored.get(k) for k in ("temperature", "max_tokens")} | safe)


class BuiltInAnswers:
    """A built-in player at one mistake. It reads no prompt, and answers from what it holds."""

    def __init__(self, name: str, experiment: Experiment) -> None:
        self._name = name
        self._episode = experiment.mistake.episode
        self._held: dict[int, Knowledge] = {}
        player = built_in(name, 0)
        for moment in experiment.rewind.moments:
            last = moment.episode.last_step
            result = None if last is None else last.result
            self._held[moment.turn] = player.take_in(moment.episode.view(), result)

    async def __call__(self, request: Request) -> Response:
        moment = request.moment
        held = self._held[moment.turn]
        if request.kind in ("quiz", "search"):
            contents = defaultdict(list)
            for fact in held.live_facts() or ():
                contents[fact.cell].append(fact.content)
            # A list says that the answer is all that it knows of the cell.
            return Response(json.dumps({cell_name(c): contents.get(c) for c in request.cells}))
        knowledge = moment.knowledge if request.kind == "reminder" else held
        player = built_in(
            self._name, f"{self._episode}/{moment.turn}/{request.kind}/{request.number}"
        )
        return Response(as_reply(moment.dialogue, player.choose(knowledge, moment.episode.view())))
