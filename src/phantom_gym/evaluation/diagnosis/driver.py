"""Runs a plan's investigations, many at once, and asks only what is not stored."""

import asyncio
import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from phantom_gym.core.facts import cell_name
from phantom_gym.core.players import built_in
from phantom_gym.dialogue.parsing import DROPPED_REPLY
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.dialogue.reply_size import is_oversized
from phantom_gym.evaluation.asking import Asker, Budget, ChatRequest, NotSent
from phantom_gym.evaluation.conversation import next_request
from phantom_gym.evaluation.diagnosis.investigation import Ask, Investigation, ProbeRequest
from phantom_gym.evaluation.diagnosis.kept_state import StateTest
from phantom_gym.evaluation.diagnosis.plan import DiagnosisPlan, likely_cost
from phantom_gym.evaluation.diagnosis.quiz import with_paragraph
from phantom_gym.evaluation.diagnosis.rewind import Mistake, MistakenTurn, ProbeReply
from phantom_gym.evaluation.diagnosis.store import ProbeStore
from phantom_gym.evaluation.diagnosis.tracing import MissedOrder, Send
from phantom_gym.evaluation.players import source_hash
from phantom_gym.models.completion import Completion
from phantom_gym.models.errors import ContextOverflow, ProviderFault

_OVERFLOWED = Completion("[No reply: the prompt did not fit the model's context.]", "length", {})
_OVERSIZED = ProbeReply(DROPPED_REPLY, "length")


class Prober:
    def __init__(self, plan: DiagnosisPlan, store: ProbeStore, on_done: Callable[[], None]) -> None:
        self._plan, self._store, self._on_done = plan, store, on_done
        self._asker = Asker(Budget(plan.settings.max_cost, store.usage.cost or 0.0))
        self._asking: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._gates = {
            name: asyncio.Semaphore(player.at_once(plan.settings))
            for name, player in plan.players.items()
        }
        functions = {name: p.agent for name, p in plan.players.items() if p.kind == "function"}
        self._sources = {name: source_hash(function) for name, function in functions.items()}
        self._state_tests = {name: StateTest(name) for name in functions}

    async def run(self) -> None:
        """Probes the pending mistakes, until each has been tried or the cost limit is reached."""
        plan, mistakes = self._plan, iter(self._plan.pending)
        async with self._asker.working():
            async with asyncio.TaskGroup() as lanes:
                for _ in range(min(plan.settings.at_once, len(plan.pending))):
                    lanes.create_task(self._lane(mistakes))
            for test in self._state_tests.values():  # With nothing else under way.
                for diagnosis in await test.finish(self._asking_for, plan.diagnoses()):
                    self._store.add_diagnosis(diagnosis)

    async def _lane(self, mistakes: Iterator[Mistake]) -> None:
        """A mistake's requests go one by one, so that a provider can cache their shared prompt."""
        for mistake in mistakes:
            await asyncio.sleep(0)  # A built-in player waits for nothing, but Ctrl-C must get in.
            async with self._gates.get(mistake.player, asyncio.Lock()):
                if isinstance(mistake, MissedOrder):
                    await self._trace(mistake)
                elif isinstance(mistake, MistakenTurn):
                    await self._investigate(Investigation(mistake, self._plan.repeats))
            self._on_done()

    async def _trace(self, order: MissedOrder) -> None:
        if not order.most_requests:
            return self._store.add_diagnosis(await order.trace(None))
        with self._sending(order, order.turn, order.most_requests) as send:
            self._store.add_diagnosis(await order.trace(send))

    async def _investigate(self, investigation: Investigation) -> None:
        name, store = investigation.mistake.player, self._store.add_diagnosis
        if not investigation.mistake.needs_player:
            store(investigation.unasked())
        elif not (player := self._plan.players[name]).reads_prompts:
            diagnosis = await investigation.run(_built_in_replies(player.agent, investigation))
            store({**diagnosis, "memory": None, "lost_by": None})
        else:
            with self._asking_for(investigation) as ask:
                diagnosis = await investigation.run(ask)
                if name in self._state_tests:
                    self._state_tests[name].hold(investigation, diagnosis)
                else:
                    store(diagnosis)

    @contextmanager
    def _asking_for(self, investigation: Investigation) -> Iterator[Ask]:
        mistake = investigation.mistake

        async def ask(request: ProbeRequest) -> ProbeReply:
            if request.kind == "replay":  # It is sent for what it may do to the function.
                self._store.replies.pop(mistake.request_id(request.name), None)
            prompt = next_request(request.moment.dialogue)
            messages = with_paragraph(prompt.messages, request.paragraph)
            return await send(request.name, prompt._replace(messages=messages))

        most = len(investigation.requests) + investigation.most_searches
        with self._sending(mistake, mistake.turn, most) as send:
            yield ask

    @contextmanager
    def _sending(self, mistake: Mistake, turn: int, most: int) -> Iterator[Send]:
        """Gives the function that asks its player. A request that fails ends only the block."""
        player, replies = self._plan.players[mistake.player], self._store.replies
        budget, source = self._asker.budget, self._sources.get(player.name)

        def store(id_: str, usage: Mapping[str, Any], reply: Completion | None) -> None:
            sources = {player.name: source} if source else {}
            self._store.add_request(id_, sources, usage, reply and _as_stored(reply))

        async def send(name: Sequence[Any], request: ChatRequest) -> ProbeReply:
            if (id_ := mistake.request_id(name)) not in replies:
                await budget.permit(account, most - len(account.replies))
            async with self._asking[id_]:  # Another mistake may be sending the same request.
                try:
                    if id_ not in replies:
                        await self._asker.send(account, request, partial(store, id_))
                except ContextOverflow:
                    store(id_, {}, _OVERFLOWED)
            return replies[id_]

        guess = likely_cost(player, mistake.record["turns"][turn - 1])
        try:
            with budget.account(player, mistake.episode[1], 0, guess) as account, suppress(NotSent):
                yield send
        except ProviderFault as fault:
            self._asker.warn(player.name, mistake.record["scenario"], str(fault))


def _as_stored(completion: Completion) -> ProbeReply:
    message = completion.message
    reply = dict(message) if isinstance(message, Mapping) else str(message or "")
    return _OVERSIZED if is_oversized(reply) else ProbeReply(reply, completion.finish_reason)


def _built_in_replies(name: str, investigation: Investigation) -> Ask:
    """A built-in player at one mistake. It reads no prompt, and answers from what it holds."""
    player, held = built_in(name, 0), {}
    for moment in investigation.rewind.moments:
        last = moment.episode.last_step
        held[moment.turn] = player.take_in(moment.episode.view(), last.result if last else None)

    async def ask(request: ProbeRequest) -> ProbeReply:
        moment = request.moment
        if request.cells:
            contents = defaultdict(list)
            for fact in held[moment.turn].live_facts() or ():
                contents[fact.cell].append(fact.content)
            # A list says that the answer is all that it knows of the cell.
            return ProbeReply(json.dumps({cell_name(c): contents.get(c) for c in request.cells}))
        knowledge = moment.knowledge if request.kind == "reminder" else held[moment.turn]
        seed = f"{investigation.mistake.episode}/{moment.turn}/{request.kind}/{request.number}"
        move = built_in(name, seed).choose(knowledge, moment.episode.view())
        return ProbeReply(as_reply(moment.dialogue, move))

    return ask
