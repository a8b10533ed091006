"""Plans the run of a suite, whose tasks become its entries."""

from typing import Any

from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.memory import Own
from phantom_gym.core.registry import registered_scenario
from phantom_gym.evaluation.memories import NamedMemory, named_memory
from phantom_gym.evaluation.plan import Plan, Setup, checked, read_settings, share_options
from phantom_gym.evaluation.players import NamedPlayer, default_players, listed, read_players
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.runs.suites import PHANTOM_1
from phantom_gym.runs.suites.suite import Suite

MAX_N = 10_000


def make_suite_plan(suite: Suite, players: Any, games: Any, /, **given: Any) -> Plan:
    """Plans a run of a suite's `games`, by default all of them. `given` holds the run settings."""
    if "scenarios" in given:
        advice = " Give the games to play as ladders." * (len(suite.games) > 1)
        raise UsageError(f"{suite.command} has no setting scenarios.{advice}")
    (settings, memories), games = read_settings(given), _chosen_games(games, suite)
    _check_settings(settings, suite)
    if memories[1:] and not suite.compares_memories:
        raise UsageError(
            f"{suite.command} plays one memory. To play a run for each, list them as memory in an "
            "experiment file, and give that with --config."
        )
    players = read_players(suite_players(suite) if players is None else players, settings)
    usual = named_memory(suite.tasks(suite.games, None)[0].memory)
    wishes = [(registered_scenario(name), settings.options) for name in games]
    shares = dict(zip(games, share_options(wishes, settings), strict=True))
    settings, setups = settings.model_copy(update={"memory": None}), []
    for memory, own in _players_by_memory(suite, players, memories, usual).items():
        for task in suite.tasks(games, memory.mode):
            options = {**shares[task.scenario], **task.options}
            setup = Setup.of(registered_scenario(task.scenario), options, settings)._replace(
                label=task.label,
                # A note-writer has nothing to note in a game without a memory.
                players=tuple(p.name for p in own if task.memory or not p.writes_notes),
                is_searched=task.is_searched,
            )
            setups.append(setup.under(memory, suite.compares_memories) if task.memory else setup)
        setups[-1].sample(0)  # Wrong options or a wrong mode fail here.
    if not suite.compares_memories:
        settings = settings.model_copy(update={"memory": memory.mode})
    plan = Plan(settings, players, setups, settings.n or suite.episodes, suite, games)
    return checked(plan, any(each != usual for each in memories))


def suite_players(suite: Suite) -> list[str]:
    """Who plays if nobody is named. A test of memories in CI must not spend on LLM_MODEL."""
    own = suite.default_players
    return list(own) if suite.compares_memories else default_players(own)


def _players_by_memory(
    suite: Suite, players: list[NamedPlayer], memories: list[NamedMemory], usual: NamedMemory
) -> dict[NamedMemory, list[NamedPlayer]]:
    own = named_memory(Own.mode)
    if not suite.compares_memories:
        are_agents = all(player.kind == "agent" for player in players)
        return {memories[0] if memories else own if are_agents else usual: players}
    found: dict[NamedMemory, list[NamedPlayer]] = {}
    for player in players:
        modes = suite.default_memories(player.agent)
        defaults = [usual if mode is None else named_memory(mode) for mode in modes]
        keeps_its_own = not player.reads_prompts or (player.kind == "agent" and not memories)
        for memory in [own] if keeps_its_own else memories or defaults:
            found.setdefault(memory, []).append(player)
    return found


def _check_settings(settings: RunSettings, suite: Suite) -> None:
    if "level" in settings.options and suite is PHANTOM_1:
        raise UsageError("bench picks the levels itself. To play one level, use eval -a level=N.")
    if settings.rollouts != 1:
        raise UsageError(
            f"{suite.command} plays each board once. For more episodes, raise -n in place of -r."
        )
    if (settings.n or 0) > MAX_N:
        raise UsageError(f"{suite.command} plays at most {MAX_N:,} episodes of a game. Lower -n.")


def _chosen_games(games: Any, suite: Suite) -> list[str]:
    """The games to play, in the suite's order."""
    known = suite.games
    names = known if games is None else [str(name).strip().lower() for name in listed(games)]
    for name in names:
        if name not in known:
            raise UsageError(unknown("ladder", name, known))
    if not names:
        raise UsageError(f"Name what to play: {', '.join(known)}; got {quote(games)}.")
    return [name for name in known if name in names]
