"""What a run would send and cost, worked out without a request."""

import json
from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

from phantom_gym.core.players import Reference
from phantom_gym.core.text import terminal_text
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message, reply_text
from phantom_gym.dialogue.speaking import as_reply
from phantom_gym.evaluation.entrants import Entrant
from phantom_gym.evaluation.plan import Plan
from phantom_gym.models.litellm_hooks import litellm
from phantom_gym.runs.record_file import Index
from phantom_gym.runs.tables import dollars

_REPLY_TOKENS = 200
_PICTURE_TOKENS = 500


class _Forecast(NamedTuple):
    """One episode: as long as the reference player's, and as long as the step budget allows."""

    short_turns: int
    short_tokens: int
    long_turns: int
    long_tokens: int


def forecast(plan: Plan, stored: Index) -> str:
    """The first prompt, the number of episodes, and each model's likely tokens and cost."""
    settings, first = plan.settings, plan.setups[0]
    dialogue = first.dialogue(settings.seed)
    lines = [f"The first prompt ({first.scenario.id}, seed {settings.seed}):"]
    for message in dialogue.messages():
        lines += ["", f"[{message['role']}]", reply_text(message)]
    if dialogue.tools:
        lines += ["", "[tools]", ", ".join(tool["function"]["name"] for tool in dialogue.tools)]
    digests = [entry.digest for entry in stored.entries.values()]
    missing = {entrant.name: plan.count_missing(entrant, digests) for entrant in plan.entrants}
    lines += [
        "",
        f"Episodes to play: {sum(count.total() for count in missing.values()):,} "
        f"(players: {len(plan.entrants)}, scenarios: {len(plan.setups)}, boards: {plan.boards:,}, "
        f"rollouts: {settings.rollouts}).",
    ]
    if talkers := [entrant for entrant in plan.entrants if entrant.reads_prompts]:
        reply = min(_REPLY_TOKENS, settings.max_tokens or _REPLY_TOKENS)
        each = {s.scenario.id: _forecast(s.dialogue(settings.seed), reply) for s in plan.setups}
        lines += [_estimate(entrant, missing[entrant.name], each, reply) for entrant in talkers]
        lines.append(
            "The range runs from games as short as the reference player's to games that use every "
            f"step, at {reply} tokens a reply. Long reasoning costs more; caching costs less."
        )
    return terminal_text("\n".join(lines))


def _estimate(
    entrant: Entrant, episodes: Counter[str], each: dict[str, _Forecast], reply: int
) -> str:
    total = _Forecast(
        *(sum(each[name][i] * count for name, count in episodes.items()) for i in range(4))
    )
    price = entrant.agent.price if entrant.kind == "model" else None
    cost = "price unknown"
    if price is not None:
        low = price.of(total.short_tokens, total.short_turns * reply)
        high = price.of(total.long_tokens, total.long_turns * reply)
        cost = f"{dollars(low)} to {dollars(high)}"
    return (
        f"{entrant.name}: {total.short_tokens:,} to {total.long_tokens:,} prompt tokens, "
        f"{total.short_turns * reply:,} to {total.long_turns * reply:,} reply tokens, {cost}."
    )


def _forecast(dialogue: Dialogue, reply: int) -> _Forecast:
    episode, reference = dialogue.episode, Reference()
    idler, budget = episode.fork(), 0
    while not idler.done:  # Every game charges a step for a refused call.
        idler.act("")
        budget += 1
    tools = _tokens(json.dumps(dialogue.tools))
    sizes = []
    while not dialogue.done:
        sizes.append(tools + sum(_size(message, reply) for message in dialogue.messages()))
        last = episode.last_step
        action = reference.act(episode.view(), None if last is None else last.result)
        dialogue.reply(as_reply(dialogue, action, reference.knowledge.notes()))  # type: ignore[union-attr]
    more, kept = max(0, budget - len(sizes)), dialogue.memory.turns_kept
    growth = (sizes[-1] - sizes[0]) / max(1, len(sizes) - 1)
    growing = more if kept is None else max(0, kept - len(sizes) + 1)
    later = sum(sizes[-1] + growth * min(turn + 1, growing) for turn in range(more))
    return _Forecast(len(sizes), sum(sizes), len(sizes) + more, round(sum(sizes) + later))


def _size(message: Message, reply: int) -> int:
    if message["role"] == "assistant":
        return reply
    content: Any = message["content"]
    return _tokens(reply_text(message)) + (_PICTURE_TOKENS if isinstance(content, list) else 0)


@lru_cache(maxsize=4096)
def _tokens(text: str) -> int:
    """By the tokenizer that LiteLLM ships. A model's own may differ by a few tenths."""
    return len(litellm().encoding.encode(text, disallowed_special=()))
