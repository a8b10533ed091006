"""Sends, charges and stores each request, and spends the last of a limit on finishing games."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from phantom_gym.evaluation.asking import Asker, ChatRequest, NotSent
from phantom_gym.evaluation.players import NamedPlayer
from phantom_gym.models.completion import Completion
from phantom_gym.runs.digest import Digest

Kept = TypeVar("Kept")


@dataclass
class _FinishedCosts:
    """What one player's finished games of one scenario cost."""

    count: int = 0
    total: float = 0.0
    highest: float = 0.0

    def add(self, cost: float) -> None:
        self.count += 1
        self.total += cost
        self.highest = max(self.highest, cost)


@dataclass(eq=False)
class Account:
    """The spending of one open game."""

    player: str
    peers: _FinishedCosts
    spent: float
    first_guess: float
    """What a reply is taken to cost until one of this player's has arrived."""
    steps_left: int | None = None
    replies: int = 0
    first_reply: float = 0.0
    last_reply: float = 0.0
    waiting: "asyncio.Future[bool] | None" = None


class Budget:
    """Says which open games may send a request.

    The oldest always may, until the limit is reached. Any other waits unless what is left would
    finish it and all that are older.
    """

    def __init__(self, limit: float | None, spent: float, stored: Iterable[Digest]) -> None:
        self._left = math.inf if limit is None else limit - spent
        self._accounts: list[Account] = []
        self._latest_reply: dict[str, float] = {}
        self._finished: dict[tuple[str, str], _FinishedCosts] = defaultdict(_FinishedCosts)
        for episode in stored:
            if episode.status != "error" and episode.cost:
                self._finished[episode.player, episode.scenario].add(episode.cost)

    @property
    def has_limit(self) -> bool:
        return self._left != math.inf

    @contextmanager
    def account(
        self, player: str, scenario: str, spent: float, first_guess: float
    ) -> Iterator[Account]:
        """Opens a game's account, behind all that are open."""
        account = Account(player, self._finished[player, scenario], spent, first_guess)
        self._accounts.append(account)
        try:
            yield account
        finally:
            self._accounts.remove(account)
            self._let_through()

    async def permit(self, account: Account, steps_left: int) -> None:
        """Waits until the game may send a request. Raises NotSent once the limit is reached."""
        if self.has_limit:
            account.steps_left = steps_left
            account.waiting = asyncio.get_running_loop().create_future()
            self._let_through()
            if not await account.waiting:
                raise NotSent

    def spend(self, account: Account, cost: float, gave_reply: bool) -> None:
        self._left -= cost
        account.spent += cost
        if gave_reply:
            account.replies += 1
            account.first_reply = cost if account.replies == 1 else account.first_reply
            account.last_reply = self._latest_reply[account.player] = cost

    def finish(self, account: Account) -> None:
        """Learns what a whole game costs."""
        account.peers.add(account.spent)

    @property
    def is_spent(self) -> bool:
        return self._left <= 0

    def _let_through(self) -> None:
        if not self.has_limit:
            return
        needed = 0.0
        for place, account in enumerate(self._accounts):
            needed += self._still_needs(account)
            if place and needed > self._left > 0:
                return
            if account.waiting is not None and not account.waiting.done():
                account.waiting.set_result(not self.is_spent)

    def _still_needs(self, account: Account) -> float:
        """What a game will still cost, going by finished ones. A dearer one may use every step."""
        peers, steps = account.peers, account.steps_left
        if steps is None:  # Its board is still being made.
            return math.inf
        if account.spent < peers.highest:
            mean = peers.total / peers.count
            whole = mean if account.spent < mean else peers.highest
            return max(whole - account.spent, account.last_reply)
        if not account.replies:
            return steps * self._latest_reply.get(account.player, account.first_guess)
        growth = max(0.0, account.last_reply - account.first_reply) / max(1, account.replies - 1)
        return steps * (account.last_reply + growth * (steps + 1) / 2)


@dataclass
class Requester:
    """Makes a player's requests on one account, whatever they are for."""

    player: NamedPlayer
    asker: Asker
    budget: Budget
    account: Account

    async def send(
        self,
        prompt: ChatRequest,
        keep: Callable[[Completion], Kept],
        store: Callable[[Mapping[str, Any], Kept | None], None],
    ) -> Kept:
        """Gets a reply, once the budget has permitted it, and returns what `keep` makes of it.

        `store` gets that and its usage, even if the caller is cancelled meanwhile. It gets None for
        each try that gave nothing to keep, but may be billed. It raises what `Asker.ask` does.
        """
        results: list[Kept] = []

        def charge(usage: Mapping[str, Any], kept: Kept | None = None) -> None:
            self.budget.spend(self.account, usage.get("cost") or 0.0, kept is not None)
            store(usage, kept)

        async def ask() -> None:
            asked = time.perf_counter()
            reply = await self.asker.ask(
                self.player, prompt, charge, lambda: not self.budget.is_spent
            )
            usage = reply.usage | {"seconds": round(time.perf_counter() - asked, 3)}
            try:
                results.append(keep(reply._replace(usage=usage)))
            finally:  # If the game fails, the reply was paid for all the same.
                charge(usage, *results)

        # A stop need not wait for an agent, whose episode starts again anyway.
        await (ask() if self.player.kind == "agent" else self.asker.run_to_end(ask()))
        return results[0]
