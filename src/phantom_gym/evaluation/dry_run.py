"""What a run would send and cost, worked out without a request."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import takewhile
from typing import NamedTuple

from phantom_gym.core.memory import Imported, Memory, Summarised, System, token_count
from phantom_gym.core.players import Reference
from phantom_gym.core.text import terminal_text
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message, reply_text
from phantom_gym.dialogue.past import SystemsPast
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.evaluation.memories import built_in_factory, consult, make_named
from phantom_gym.evaluation.plan import Plan
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.evaluation.settings import RunSettings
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


class _SampleGame(NamedTuple):
    """The prompts of one of the reference player's games, in tokens."""

    fixed: int
    """The tools and the system prompt, with which every prompt begins."""
    prompts: list[int]
    longest_turn: int
    """The most that one turn adds to a prompt, apart from the text of its reply."""
    steps: int
    """The step budget."""
    memory: Memory
    memory_requests: list[tuple[int, int]]
    """The prompt and the reply of each request that a built-in memory system makes."""
    skips_turns: bool
    """Whether some turns play themselves, or a system decides what a prompt holds."""


class _RequestSize(NamedTuple):
    prompt_tokens: int
    completion_tokens: int
    cached_tokens: int = 0
    cache_write_tokens: int = 0


def forecast(plan: Plan, stored: Index) -> str:
    """The first prompt, the number of episodes, and each model's likely and highest cost."""
    first, seed, expected = plan.setups[0], plan.seeds[0], plan.forecast(stored)
    dialogue = first.dialogue(seed)
    _Rehearsal(dialogue, _in_bytes, _USUAL_FILL).catch_up()
    lines = [f"The first prompt ({first.label}, seed {seed}):"]
    for message in dialogue.messages():
        lines += ["", f"[{message['role']}]", reply_text(message)]
    if dialogue.tools:
        lines += ["", "[tools]", ", ".join(tool["function"]["name"] for tool in dialogue.tools)]
    missing = {player.name: plan.count_missing(player, stored) for player in plan.players}
    lines += [
        "",
        f"Episodes to play: {sum(count.total() for count in missing.values()):,} "
        f"(players: {len(plan.players)}, {expected.sizes}).",
    ]
    setups = {setup.label: setup for setup in plan.setups}

    @cache
    def games(label: str, reply: int, is_exact: bool, fill: float) -> list[_SampleGame]:
        count = _in_bytes if is_exact else count_tokens
        dialogues = map(setups[label].dialogue, plan.seeds[:_SAMPLED_BOARDS])
        return [_Rehearsal(dialogue, count, fill).measure(reply) for dialogue in dialogues]

    prompted = [e for e in plan.players if e.reads_prompts and not e.writes_notes]
    lengths = [_reply_lengths(player, plan.settings) for player in prompted]
    for player, (usual, longest) in zip(prompted, lengths, strict=True):
        price, is_exact = player.price, player.kind == "built-in"
        model_args = player.model_settings.get("model_args", {})
        likely: dict[_RequestSize, float] = defaultdict(float)
        bound: dict[_RequestSize, float] = defaultdict(float)
        for label, share in expected.likely[player.name].items():
            for game in (sample := games(label, usual, is_exact, _USUAL_FILL)):
                for request in _likely_requests(game, usual, price, model_args):
                    likely[request] += share / len(sample)
        for label, episodes in missing[player.name].items():
            sample = games(label, usual, is_exact, _USUAL_FILL)
            if sample[0].skips_turns:
                sample = games(label, longest, is_exact, 1.0)
            for request in _most_requests(sample, longest, price):
                bound[request] += episodes
        lines += [
            "",
            f"{player.name}:",
            f"  Likely: {_total(likely, price, is_exact)}",
            f"  At most: {_total(bound, price, is_exact)}",
        ]
    if prompted:
        usuals, longests = (
            " or ".join(f"{tokens:,}" for tokens in sorted(set(each)))
            for each in zip(*lengths, strict=True)
        )
        lines += [
            "",
            *filter(None, [expected.assumptions]),
            f"The likely figure is for games as long as the reference player's, at {usuals} "
            "tokens a reply, with caching where the provider has it.",
            f"The bound is for games that use every step, at {longests} tokens a reply, with no "
            "cache hit. It assumes that every reply is readable, and that no turn shows more than "
            "the reference player's longest.",
            "Long reasoning costs more than either, unless --max-tokens limits it. Tokens are "
            "counted with OpenAI's tokenizer. --max-cost limits the spending.",
        ]
    if own := dict.fromkeys(setup.memory_label for setup in plan.setups if setup.factory):
        lines.append(
            f"A dry run calls no code of yours, so what {', '.join(map(str, own))} adds to the "
            "prompts, and its own requests, are unknown and left out."
        )
    return terminal_text("\n".join(lines))


def _reply_lengths(player: NamedPlayer, settings: RunSettings) -> tuple[int, int]:
    """The tokens that a usual reply is assumed to have, and the longest."""
    limit = token_limit(player.model_settings or settings.shaping("model"))
    longest = limit if isinstance(limit, int) else _REPLY_TOKENS
    return min(_REPLY_TOKENS, longest), longest


def _likely_requests(
    game: _SampleGame, reply: int, price: Price | None, model_args: Mapping[str, object]
) -> Iterator[_RequestSize]:
    """One game's requests. Its cache starts empty, and holds what the last prompt stored."""
    yield from (_RequestSize(*sizes) for sizes in game.memory_requests)
    declined = model_args.get("cache_control") is False
    if price is None or declined or "cache_read_input_token_cost" not in price.listing:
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
        yield _RequestSize(
            prompt, reply, cached, last_stored - cached if last_stored >= shortest else 0
        )


def _most_requests(
    games: list[_SampleGame], reply: int, price: Price | None
) -> Iterator[_RequestSize]:
    """One request a step, each as large and as dear as it can be."""
    listing = {} if price is None else price.listing
    premium = listing.get("cache_creation_input_token_cost", 0) > (price.prompt if price else 0)
    if games[0].skips_turns:
        game = max(games, key=lambda game: sum(game.prompts))
        sizes = [*((prompt, reply) for prompt in game.prompts), *game.memory_requests]
        yield from (_RequestSize(prompt, out, 0, prompt if premium else 0) for prompt, out in sizes)
        return
    memory, turn = games[0].memory, max(game.longest_turn for game in games)
    first = max(game.fixed for game in games) + turn + (reply if memory.notepad else 0)
    for step in range(max(game.steps for game in games)):
        history = step if memory.turns_kept is None else min(step, memory.turns_kept)
        prompt = first + history * (reply + turn)
        prompt = min(prompt, int(listing.get("max_input_tokens") or prompt))
        yield _RequestSize(prompt, reply, 0, prompt if premium else 0)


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


class _Rehearsal:
    """Plays a game as the reference would, with a stand-in for the model of a built-in system.

    `fill` is the share of its allowed size that a summary has.
    """

    def __init__(self, dialogue: Dialogue, count: Callable[[str], int], fill: float) -> None:
        self._dialogue, self._count, self._fill = dialogue, count, fill
        self._requests: list[tuple[int, int]] = []
        mode, rules = dialogue.memory, dialogue.episode.briefing
        is_built_in = isinstance(mode, System) and not isinstance(mode, Imported)
        factory = built_in_factory(mode) if is_built_in else lambda: None
        self._system = make_named(factory, llm=self._summarise, rules=rules)

    def measure(self, reply: int) -> _SampleGame:
        dialogue, episode, reference = self._dialogue, self._dialogue.episode, Reference()
        tools = self._count(json.dumps(dialogue.tools)) if dialogue.tools else 0
        fixed = tools + self._size(dialogue.messages()[0], reply)
        prompts, longest_turn = [], 0
        while self.catch_up():
            messages = [message for message in dialogue.messages() if message["role"] != "system"]
            prompts.append(fixed + sum(self._size(message, reply) for message in messages))
            news = takewhile(lambda message: message["role"] != "assistant", reversed(messages))
            longest_turn = max(longest_turn, sum(self._size(message, reply) for message in news))
            last = episode.last_step
            action = reference.act(episode.view(), None if last is None else last.result)
            known = reference.knowledge if dialogue.memory.notepad else None
            dialogue.reply(as_reply(dialogue, action, known.notes() if known else ""))
        skips = isinstance(dialogue.memory, System) or len(prompts) < len(dialogue.turns_as_played)
        longest_turn += _MESSAGE_TOKENS
        return _SampleGame(
            fixed, prompts, longest_turn, episode.budget, dialogue.memory, self._requests, skips
        )

    def catch_up(self) -> bool:
        """Gives the dialogue what its memory system would, and says whether the game goes on."""
        past = self._dialogue.past
        while isinstance(past, SystemsPast) and past.is_waiting:
            self._dialogue.give(
                *(consult(self._system, past.cues[-1]) if self._system else ([], []))
            )
        return not self._dialogue.done

    def _summarise(self, messages: list[Message]) -> str:
        size = int(4 * self._fill * self._dialogue.memory.size / 2)
        summary = reply_text(messages[-1])[:size]
        self._requests.append((sum(self._size(m, 0) for m in messages), self._count(summary)))
        return summary

    def _size(self, message: Message, reply: int) -> int:
        if message["role"] == "assistant" and not isinstance(self._dialogue.memory, System):
            return _MESSAGE_TOKENS + reply
        picture = _PICTURE_TOKENS if isinstance(message["content"], list) else 0
        return _MESSAGE_TOKENS + self._count(reply_text(message)) + picture


def _in_bytes(text: str) -> int:
    return round(token_count(text))


@lru_cache(maxsize=4096)
def count_tokens(text: str) -> int:
    """Counts with the tokenizer that LiteLLM ships. A model's own may differ by a few tenths."""
    return len(litellm().encoding.encode(text, disallowed_special=()))
