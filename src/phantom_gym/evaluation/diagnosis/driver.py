"""Runs a plan's investigations, many at once, and asks only what is not stored."""

import asyncio
import inspect
import json
import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

from phantom_gym.core.facts import cell_name
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.players import built_in
from phantom_gym.core.text import one_line
from phantom_gym.dialogue.parsing import DROPPED_REPLY
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.dialogue.reply_size import is_oversized
from phantom_gym.evaluation.asking import Asker, ChatRequest, NotSent
from phantom_gym.evaluation.background import run_blocking
from phantom_gym.evaluation.budget import Budget, Requester
from phantom_gym.evaluation.conversation import next_prompt
from phantom_gym.evaluation.diagnosis.investigation import Ask, Investigation, ProbeRequest
from phantom_gym.evaluation.diagnosis.kept_state import is_steady, shows_state
from phantom_gym.evaluation.diagnosis.plan import MOST_REPLAYS, DiagnosisPlan, likely_cost
from phantom_gym.evaluation.diagnosis.quiz import with_paragraph
from phantom_gym.evaluation.diagnosis.rewind import ProbeReply
from phantom_gym.evaluation.diagnosis.selection import Mistake
from phantom_gym.evaluation.diagnosis.store import ProbeStore, request_id
from phantom_gym.evaluation.diagnosis.tracing import MissedOrder, Send, Trace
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
        # A plain function may keep state, which requests side by side would mix.
        self._gates = {
            name: asyncio.Semaphore(plan.settings.concurrency or 1)
            for name, player in plan.players.items()
            if player.kind == "function" and not inspect.iscoroutinefunction(player.agent)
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

    async def _lane(self, mistakes: Iterator[Mistake]) -> None:
        """A mistake's requests go one by one, so that a provider can cache their shared prompt."""
        for mistake in mistakes:
            await asyncio.sleep(0)  # A built-in player waits for nothing, but Ctrl-C must get in.
            async with self._gates.get(mistake.player) or nullcontext():
                await self._diagnose(mistake)
            self._on_done()

    async def _diagnose(self, mistake: Mistake) -> None:
        if isinstance(mistake, MissedOrder):
            trace = Trace(mistake)
            if not trace.most_requests:
                return self._store.add_diagnosis(await trace.run(None))
            with self._sending(mistake, trace.turn, trace.most_requests) as send:
                self._store.add_diagnosis(await trace.run(send))
            return None
        investigation = Investigation(mistake, self._plan.repeats)
        if not mistake.needs_player:
            return self._store.add_diagnosis(investigation.unasked())
        with self._asking_for(investigation) as ask:
            self._take(investigation, await investigation.run(ask))

    def _take(self, investigation: Investigation, diagnosis: Diagnosis) -> None:
        name = diagnosis["player"]
        if not self._plan.players[name].reads_prompts:
            diagnosis.update({"memory": None, "lost_by": None})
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
                signs.append(await shows_state(investigation, ask))
                diagnosis["lost_at"] = None if signs[-1] else diagnosis["lost_at"]
        if len(signs) < len(chosen):
            return
        # A single sign can be the chance of a function that samples.
        keeps_state = sum(signs) >= 2 or (any(signs) and all(is_steady(each) for each, _ in chosen))
        keeps_state |= any(
            d["player"] == name and "keeps_state" in d for d in self._plan.diagnoses()
        )
        if keeps_state:
            _log.warning("%s %s", one_line(name), KEEPS_STATE)
        for diagnosis in self._waiting[name]:
            if keeps_state:
                diagnosis.pop("notes_cut", None)
                diagnosis.update({"cause": "unclear", "lost_at": None, "lost_by": None})
                diagnosis["keeps_state"] = True
            self._store.add_diagnosis(diagnosis)

    @contextmanager
    def _asking_for(self, investigation: Investigation) -> Iterator[Ask]:
        mistake = investigation.mistake
        player = self._plan.players[mistake.player]
        if not player.reads_prompts:
            yield _BuiltInReplies(player.agent, investigation)
            return

        async def ask(request: ProbeRequest) -> ProbeReply:
            if request.kind == "replay":  # It is sent for what it may do to the function.
                self._store.replies.pop(request_id(mistake.episode, request.name), None)
            prompt = next_prompt(request.moment.dialogue)
            messages = with_paragraph(prompt.messages, request.paragraph)
            return await send(request.name, prompt._replace(messages=messages))

        most = len(investigation.requests) + investigation.most_searches
        with self._sending(mistake, mistake.turn, most) as send:
            yield ask

    @contextmanager
    def _sending(self, mistake: Mistake, turn: int, most: int) -> Iterator[Send]:
        """Gives the function that asks its player. A request that fails ends only the block."""
        player, replies = self._plan.players[mistake.player], self._store.replies

        async def send(name: Sequence[Any], prompt: ChatRequest) -> ProbeReply:
            id_ = request_id(mistake.episode, name)
            if id_ not in replies:
                await self._budget.permit(account, max(1, most - account.replies))
            async with self._asking[id_]:  # Another mistake may be sending the same request.
                if id_ not in replies:
                    source = self._sources.get(mistake.player, {})
                    store = partial(self._store.add_request, id_, source)
                    try:
                        await requester.send(prompt, _as_stored, store)
                    except ContextOverflow:
                        store({}, _OVERFLOWED)
            return replies[id_]

        guess = likely_cost(player, mistake.record["turns"][turn - 1]) or 0.0
        with self._budget.account(*mistake.episode[:2], 0.0, guess) as account:
            requester = Requester(player, self._asker, self._budget, account)
            try:
                yield send
            except NotSent:
                pass
            except ProviderFault as fault:
                self._problems.warn(mistake.player, mistake.record["scenario"], str(fault))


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
