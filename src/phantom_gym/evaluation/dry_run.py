"""What a run would send and cost, worked out without a request."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import takewhile
from typing import NamedTuple

from phantom_gym.core.memory import Imported, Summarised, System, token_count
from phantom_gym.core.players import Reference
from phantom_gym.core.text import terminal_text
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message, reply_text
from phantom_gym.dialogue.past import SystemsPast
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.evaluation.memories import built_in_factory, consult, make_named
from phantom_gym.evaluation.plan import Plan
from phantom_gym.evaluation.settings import MODEL_SETTINGS
from phantom_gym.models.prices import Price
from phantom_gym.models.routes import litellm
from phantom_gym.runs.record_file import Index
from phantom_gym.runs.suites.scorecard import token_limit
from phantom_gym.runs.tables import dollars

_REPLY_TOKENS = 200
_PICTURE_TOKENS = 500
_MESSAGE_TOKENS = 4  # A message's role and delimiters.
_SAMPLED_BOARDS = 3
_USUAL_FILL = 0.5  # The share of its allowed size that a summary is taken to have.
_SHORTEST_CACHED = 1024  # OpenAI's minimum, for models of which LiteLLM's list gives none.

_ASSUMPTIONS = (
    "The likely figure is for games as long as the reference player's, at {} tokens a reply, with "
    "caching where the provider has it.\n"
    "The bound is for games that use every step, at {} tokens a reply, with no cache hit. It "
    "assumes that every reply is readable, and that no turn shows more than the reference "
    "player's longest.\n"
    "Long reasoning costs more than either, unless --max-tokens limits it. Tokens are counted with "
    "OpenAI's tokenizer. --max-cost limits the spending."
)


class _RequestSize(NamedTuple):
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0


def forecast(plan: Plan, stored: Index) -> str:
    """The first prompt, the number of episodes, and each model's likely and highest cost."""
    setups, settings = {setup.label: setup for setup in plan.setups}, plan.settings
    first = _Rehearsal(plan.setups[0].dialogue(plan.seeds[0]), _in_bytes, _USUAL_FILL).dialogue
    lines = [f"The first prompt ({plan.setups[0].label}, seed {plan.seeds[0]}):"]
    lines += [f"\n[{message['role']}]\n{reply_text(message)}" for message in first.messages()]
    if first.tools:
        lines += ["\n[tools]", ", ".join(tool["function"]["name"] for tool in first.tools)]
    sizes = f"scenarios: {len(setups)}, boards: {plan.n:,}, rollouts: {settings.rollouts}"
    sizes = f"games: {', '.join(plan.games)}, n: {plan.n:,}" if plan.suite else sizes
    episodes = plan.count_left(stored)
    lines.append(f"\nEpisodes to play: {episodes:,} (players: {len(plan.players)}, {sizes}).")

    @cache
    def games(label: str, reply: int, is_exact: bool, fill: float) -> list[_Rehearsal]:
        count = _in_bytes if is_exact else count_tokens
        dialogues = map(setups[label].dialogue, plan.seeds[:_SAMPLED_BOARDS])
        return [_Rehearsal(dialogue, count, fill).play(reply) for dialogue in dialogues]

    lengths = []
    for player in (p for p in plan.players if p.reads_prompts and not p.writes_notes):
        price, is_exact = player.price, player.kind == "built-in"
        limit = token_limit(player.model_settings or settings.pick(MODEL_SETTINGS))
        longest = limit if isinstance(limit, int) else _REPLY_TOKENS
        lengths.append((usual := min(_REPLY_TOKENS, longest), longest))
        may_cache = player.model_settings.get("model_args", {}).get("cache_control") is not False
        likely: dict[_RequestSize, float] = defaultdict(float)
        bound: dict[_RequestSize, float] = defaultdict(float)
        for label, share in plan.left(player, stored, likely=True).items():
            for game in (sample := games(label, usual, is_exact, _USUAL_FILL)):
                for request in _likely_requests(game, usual, price if may_cache else None):
                    likely[request] += share / len(sample)
        for label, most in plan.left(player, stored).items():
            sample = games(label, usual, is_exact, _USUAL_FILL)
            sample = games(label, longest, is_exact, 1.0) if sample[0].skips_turns else sample
            for request in _most_requests(sample, longest, price):
                bound[request] += most
        lines += [f"\n{player.name}:", f"  Likely: {_total(likely, price, is_exact)}"]
        lines.append(f"  At most: {_total(bound, price, is_exact)}")
    if lengths:
        words = (" or ".join(f"{n:,}" for n in sorted({*e})) for e in zip(*lengths, strict=True))
        own = plan.suite.assumptions if plan.suite else ""
        lines += ["", *filter(None, [own, _ASSUMPTIONS.format(*words)])]
    if systems := dict.fromkeys(str(setup.memory_label) for setup in plan.setups if setup.factory):
        lines.append(
            f"A dry run calls no code of yours, so what {', '.join(systems)} adds to the prompts, "
            "and its own requests, are unknown and left out."
        )
    return terminal_text("\n".join(lines))


class _Rehearsal:
    """Plays a game as the reference would, with a stand-in for the model of a built-in system.

    `count` counts tokens, and `fill` is the share of its allowed size that a summary has.
    """

    def __init__(self, dialogue: Dialogue, count: Callable[[str], int], fill: float) -> None:
        self.dialogue, self.memory, self._count, self._fill = dialogue, dialogue.memory, count, fill
        self.prompts: list[int] = []
        self.memory_requests: list[tuple[int, int]] = []
        """The prompt and the reply of each request that a built-in memory system makes."""
        self.fixed = count(json.dumps(dialogue.tools)) if dialogue.tools else 0
        """The tools and the system prompt, with which every prompt begins."""
        self.fixed += self._size(dialogue.messages()[:1])
        self.longest_turn = 0
        """The most that one turn adds to a prompt, apart from the text of its reply."""
        is_built_in = isinstance(self.memory, System) and not isinstance(self.memory, Imported)
        factory = built_in_factory(self.memory) if is_built_in else lambda: None
        self._system = make_named(factory, llm=self._summarise, rules=dialogue.episode.briefing)
        self._catch_up()

    @property
    def skips_turns(self) -> bool:
        """Whether some turns play themselves, or a system decides what a prompt holds."""
        turns = self.dialogue.turns_as_played
        return isinstance(self.memory, System) or len(self.prompts) < len(turns)

    def play(self, reply: int) -> "_Rehearsal":
        dialogue, episode, reference = self.dialogue, self.dialogue.episode, Reference()
        while not dialogue.done:
            messages = [message for message in dialogue.messages() if message["role"] != "system"]
            self.prompts.append(self.fixed + self._size(messages, reply))
            news = takewhile(lambda message: message["role"] != "assistant", reversed(messages))
            self.longest_turn = max(self.longest_turn, self._size([*news]) + _MESSAGE_TOKENS)
            last = episode.last_step
            action = reference.act(episode.view(), None if last is None else last.result)
            known = reference.knowledge if self.memory.notepad else None
            dialogue.reply(as_reply(dialogue, action, known.notes() if known else ""))
            self._catch_up()
        return self

    def _catch_up(self) -> None:
        past, system = self.dialogue.past, self._system
        while isinstance(past, SystemsPast) and past.is_waiting:
            self.dialogue.give(*(consult(system, past.cues[-1]) if system else ([], [])))

    def _summarise(self, messages: list[Message]) -> str:
        summary = reply_text(messages[-1])[: int(4 * self._fill * self.memory.size / 2)]
        self.memory_requests.append((self._size(messages), self._count(summary)))
        return summary

    def _size(self, messages: list[Message], reply: int = 0) -> int:
        size = _MESSAGE_TOKENS * len(messages)
        for message in messages:
            is_reply = message["role"] == "assistant" and not isinstance(self.memory, System)
            picture = _PICTURE_TOKENS * isinstance(message["content"], list)
            size += reply if is_reply else self._count(reply_text(message)) + picture
        return size


def _likely_requests(game: _Rehearsal, reply: int, price: Price | None) -> Iterator[_RequestSize]:
    """One game's requests. Its cache starts empty, and holds what the last prompt stored."""
    yield from (_RequestSize(*sizes) for sizes in game.memory_requests)
    if price is None or "cache_read_input_token_cost" not in price.listing:
        yield from (_RequestSize(prompt, reply) for prompt in game.prompts)
        return
    shortest = price.listing.get("prompt_cache_min_tokens", _SHORTEST_CACHED)
    kept = None if isinstance(game.memory, Summarised) else game.memory.turns_kept
    # Claude stores only what it is asked to. Others store every prompt.
    stores_all = kept is None or "claude" not in price.route.model.lower()
    last_stored = 0
    for turn, prompt in enumerate(game.prompts):
        shared = last_stored if kept is None or turn <= kept else min(last_stored, game.fixed)
        shared = shared if shared <= prompt else game.fixed  # A summary has replaced the rest.
        last_stored = prompt if stores_all else game.fixed
        cached = shared if shared >= shortest else 0
        written = last_stored - cached if last_stored >= shortest else 0
        yield _RequestSize(prompt, reply, cached, written)


def _most_requests(games: list[_Rehearsal], reply: int, price: Price | None) -> list[_RequestSize]:
    """One request a step, each as large and as dear as it can be."""
    listing = {} if price is None else price.listing
    if games[0].skips_turns:
        game = max(games, key=lambda game: sum(game.prompts))
        sizes = [*((prompt, reply) for prompt in game.prompts), *game.memory_requests]
    else:
        memory, turn, sizes = games[0].memory, max(game.longest_turn for game in games), []
        first = max(game.fixed for game in games) + turn + (reply if memory.notepad else 0)
        for step in range(max(game.dialogue.episode.budget for game in games)):
            history = step if memory.turns_kept is None else min(step, memory.turns_kept)
            prompt = first + history * (reply + turn)
            sizes.append((min(prompt, int(listing.get("max_input_tokens") or prompt)), reply))
    premium = listing.get("cache_creation_input_token_cost", 0) > (price.prompt if price else 0)
    return [_RequestSize(prompt, out, 0, prompt if premium else 0) for prompt, out in sizes]


def _total(requests: Mapping[_RequestSize, float], price: Price | None, is_free: bool) -> str:
    def added(measure: Callable[[_RequestSize], float]) -> float:
        return sum(measure(request) * times for request, times in requests.items())

    cost = "free" if is_free else "price unknown"
    if price is not None:
        cost = dollars(added(lambda request: price.of_reply(request._asdict())))
    prompt, cached = added(lambda r: r.prompt_tokens), added(lambda r: r.cached_tokens)
    share = f" ({cached / prompt:.0%} cached)" if cached else ""
    return (
        f"{cost}, for {sum(requests.values()):,.0f} requests, {prompt:,.0f} prompt tokens{share} "
        f"and {added(lambda r: r.completion_tokens):,.0f} reply tokens."
    )


def _in_bytes(text: str) -> int:
    return round(token_count(text))


@lru_cache(maxsize=4096)
def count_tokens(text: str) -> int:
    """Counts with the tokenizer that LiteLLM ships. A model's own may differ by a few tenths."""
    return len(litellm().encoding.encode(text, disallowed_special=()))
