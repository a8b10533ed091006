"""Runs a plan's investigations, many at once, and asks only what is not stored."""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from phantom_gym.core.facts import cell_name
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.players import built_in
from phantom_gym.core.text import one_line
from phantom_gym.dialogue.parsing import DROPPED_REPLY
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.dialogue.reply_size import is_oversized
from phantom_gym.evaluation.asking import Asker, NotSent
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.evaluation.budget import Budget, Requester
from phantom_gym.evaluation.conversation import next_prompt
from phantom_gym.evaluation.diagnosis.investigation import Ask, Investigation, ProbeRequest
from phantom_gym.evaluation.diagnosis.plan import MOST_REPLAYS, DiagnosisPlan, likely_cost
from phantom_gym.evaluation.diagnosis.quiz import with_paragraph
from phantom_gym.evaluation.diagnosis.rewind import ProbeReply
from phantom_gym.evaluation.diagnosis.selection import MistakenTurn
from phantom_gym.evaluation.diagnosis.store import ProbeStore, request_id
from phantom_gym.evaluation.problems import ProblemLog
from phantom_gym.evaluation.source_hash import source_hash
from phantom_gym.models.completion import Completion
from phantom_gym.models.errors import ContextOverflow, ProviderFault
from phantom_gym.runs.diagnoses import KEEPS_STATE, Diagnosis

_log = logging.getLogger(__name__)

_BEST_REPLAY_TURNS = 12
"""A replay of so many turns is long enough to need memory, and still cheap."""
_OVERFLOWED = ProbeReply("[No reply: the prompt did not fit the model's context.]", "length")
_OVERSIZED = ProbeReply(DROPPED_REPLY, "length")


def investigate(plan: DiagnosisPlan, store: ProbeStore, on_done: Callable[[], None]) -> None:
    """Probes the pending mistakes, until each has been tried or the cost limit is reached."""
    run_blocking(_Prober(plan, store, on_done).run())


class _Prober:
    def __init__(self, plan: DiagnosisPlan, store: ProbeStore, on_done: Callable[[], None]) -> None:
        self._plan = plan
        self._store = store
        self._on_done = on_done
        self._budget = Budget(plan.settings.max_cost, store.usage.cost or 0.0, ())
        self._asker = Asker(None)
        self._asking: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._problems = ProblemLog()
        self._sources = {
            name: {name: source}
            for name, player in plan.players.items()
            if player.kind == "function" and (source := source_hash(player.agent))
        }
        # A function's diagnoses wait here, until it has been tested for state.
        self._waiting: dict[str, list[Diagnosis]] = defaultdict(list)
        self._to_replay: dict[str, list[tuple[Investigation, Diagnosis]]] = defaultdict(list)

    async def run(self) -> None:
        mistakes = iter(self._plan.pending)
        try:
            async with asyncio.TaskGroup() as lanes:
                for _ in range(min(self._plan.settings.at_once, len(self._plan.pending))):
                    lanes.create_task(self._lane(mistakes))
            for name in self._waiting:
                await self._finish_function(name)
        except BaseExceptionGroup as group:
            raise group.exceptions[0] from None
        finally:
            await self._asker.stop()

    async def _lane(self, mistakes: Iterator[MistakenTurn]) -> None:
        """A mistake's requests go one by one, so that a provider can cache their shared prompt."""
        for mistake in mistakes:
            await asyncio.sleep(0)  # A built-in player waits for nothing, but Ctrl-C must get in.
            investigation = Investigation(mistake, self._plan.repeats)
            with self._asking_for(investigation) as ask:
                self._take(investigation, await investigation.run(ask))
            self._on_done()

    def _take(self, investigation: Investigation, diagnosis: Diagnosis) -> None:
        name = diagnosis["player"]
        if not self._plan.players[name].reads_prompts:
            diagnosis["memory"] = None
        if self._plan.players[name].kind != "function":
            return self._store.add_diagnosis(diagnosis)
        self._waiting[name].append(diagnosis)
        if not investigation.is_reproduced:
            best = self._to_replay[name]
            best.append((investigation, diagnosis))
            best.sort(key=lambda pair: abs(pair[0].mistake.turn - _BEST_REPLAY_TURNS))
            del best[MOST_REPLAYS:]

    async def _finish_function(self, name: str) -> None:
        """Replays some of its episodes, with nothing else under way, and stores its diagnoses."""
        chosen, signs = self._to_replay[name], list[bool]()
        for investigation, diagnosis in chosen:
            with self._asking_for(investigation) as ask:
                signs.append(await investigation.shows_state(ask))
                diagnosis["lost_at"] = None if signs[-1] else diagnosis["lost_at"]
        if len(signs) < len(chosen):
            return
        # A single sign can be the chance of a function that samples.
        keeps_state = sum(signs) >= 2 or (any(signs) and all(each.is_steady for each, _ in chosen))
        keeps_state |= any(
            d["player"] == name and "keeps_state" in d for d in self._plan.diagnoses()
        )
        if keeps_state:
            _log.warning("%s %s", one_line(name), KEEPS_STATE)
        for diagnosis in self._waiting[name]:
            if keeps_state:
                diagnosis.pop("notes_cut", None)
                diagnosis.update({"cause": "unclear", "lost_at": None, "keeps_state": True})
            self._store.add_diagnosis(diagnosis)

    @contextmanager
    def _asking_for(self, investigation: Investigation) -> Iterator[Ask]:
        """Gives the function that asks its player. A request that fails ends only the block."""
        mistake = investigation.mistake
        player = self._plan.players[mistake.player]
        if not player.reads_prompts:
            yield _BuiltInReplies(player.agent, investigation)
            return
        guess = likely_cost(player, investigation.requests[-1]) or 0.0
        with self._budget.account(*mistake.episode[:2], 0.0, guess) as account:
            requester = Requester(player, self._asker, self._budget, account)
            try:
                yield partial(self._ask, investigation, requester)
            except NotSent:
                pass
            except ProviderFault as fault:
                self._problems.warn(mistake.player, mistake.record["scenario"], str(fault))

    async def _ask(
        self, investigation: Investigation, requester: Requester, request: ProbeRequest
    ) -> ProbeReply:
        mistake, replies, account = investigation.mistake, self._store.replies, requester.account
        id_ = request_id(mistake.episode, request)
        if request.kind == "replay":  # It is sent for what it may do to the function.
            replies.pop(id_, None)
        if id_ not in replies:
            to_come = len(investigation.requests) + investigation.most_searches - account.replies
            await self._budget.permit(account, max(1, to_come))
        async with self._asking[id_]:  # Another mistake's search may be sending the same quiz.
            if id_ not in replies:
                store = partial(self._store.add_request, id_, self._sources.get(mistake.player, {}))
                prompt = next_prompt(request.moment.dialogue)
                messages = with_paragraph(prompt.messages, request.paragraph)
                try:
                    await requester.send(prompt._replace(messages=messages), _as_stored, store)
                except ContextOverflow:
                    store({}, _OVERFLOWED)
        return replies[id_]


def _as_stored(completion: Completion) -> ProbeReply:
    message = completion.message
    reply = dict(message) if isinstance(message, Mapping) else str(message or "")
    return _OVERSIZED if is_oversized(reply) else ProbeReply(reply, completion.finish_reason)


class _BuiltInReplies:
    """A built-in player at one mistake. It reads no prompt, and answers from what it holds."""

    def __init__(self, name: str, investigation: Investigation) -> None:
        self._name = name
        self._episode = investigation.mistake.episode
        self._held: dict[int, Knowledge] = {}
        player = built_in(name, 0)
        for moment in investigation.rewind.moments:
            last = moment.episode.last_step
            result = None if last is None else last.result
            self._held[moment.turn] = player.take_in(moment.episode.view(), result)

    async def __call__(self, request: ProbeRequest) -> ProbeReply:
        moment = request.moment
        held = self._held[moment.turn]
        if request.cells:
            contents = defaultdict(list)
            for fact in held.live_facts() or ():
                contents[fact.cell].append(fact.content)
            # A list says that the answer is all that it knows of the cell.
            return ProbeReply(json.dumps({cell_name(c): contents.get(c) for c in request.cells}))
        knowledge = moment.knowledge if request.kind == "reminder" else held
        seed = f"{self._episode}/{moment.turn}/{request.kind}/{request.number}"
        move = built_in(self._name, seed).choose(knowledge, moment.episode.view())
        return ProbeReply(as_reply(moment.dialogue, move))
