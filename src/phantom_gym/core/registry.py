"""Finds games and scenarios by name, and makes episodes of them."""

import json
import operator
import os
import pkgutil
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, lru_cache
from itertools import chain
from typing import Any

from phantom_gym.core.episode import Episode
from phantom_gym.core.errors import UsageError, quote, unknown
from phantom_gym.core.game import AnyGame
from phantom_gym.core.options import asks_for_referee, plain_json, whole_numbers
from phantom_gym.core.scenario import Scenario, read_scenario_file

ENTRY_POINT_GROUP = "phantom_gym.games"
FLAGSHIP = "phantom-grid"
"""The game of the server's lobby, and of a scenario file that names none."""

MAX_SEED = 2**63 - 1

# Named here and not in entry points, because scanning those takes longer than a whole import.
_BUILT_IN = {
    FLAGSHIP: "phantom_gym.games.phantom.game:PhantomGrid",
    "frozen-lake": "phantom_gym.games.lake.game:FrozenLake",
    "ascii-grid-maze": "phantom_gym.games.maze.game:GridMaze",
    "concentration": "phantom_gym.games.concentration.game:Concentration",
    "shifting-pairs": "phantom_gym.games.shifting_pairs.game:ShiftingPairs",
    "dark-lake": "phantom_gym.games.dark_lake.game:DarkLake",
    "fading-signals": "phantom_gym.games.fading_signals.game:FadingSignals",
    "hazard-odds": "phantom_gym.games.hazard_odds.game:HazardOdds",
    "night-depot": "phantom_gym.games.night_depot.game:NightDepot",
}

_REFEREED = "phantom_gym.judging.credit:RefereedEpisode"

ScenarioName = str | os.PathLike[str] | Scenario


@cache
def _plugins() -> dict[str, str]:
    from importlib.metadata import entry_points

    found = entry_points(group=ENTRY_POINT_GROUP)
    return {point.name: point.value for point in found if point.name not in _BUILT_IN}


def game_names() -> Iterator[str]:
    yield from _BUILT_IN
    yield from sorted(_plugins())


@cache
def game_class(name: str) -> type[AnyGame]:
    target = _BUILT_IN.get(name) or _plugins().get(name)
    if target is None:
        raise UsageError(unknown("game", name, game_names()))
    try:
        game: type[AnyGame] = pkgutil.resolve_name(target)
    except (ImportError, AttributeError) as error:
        raise UsageError(
            f"The game {name!r} cannot be loaded from {target}: {error}. "
            "Fix or uninstall the package that adds it."
        ) from error
    return game


def all_scenarios() -> Iterator[Scenario]:
    for name in game_names():
        yield from game_class(name).scenarios


def default_scenarios() -> list[Scenario]:
    """Those that `eval` and `dataset` play when none is named."""
    return [scenario for scenario in all_scenarios() if game_class(scenario.game).in_default_set]


def scenarios() -> list[str]:
    """Returns the id of every scenario that `make` takes, with those of installed plugins."""
    return [scenario.id for scenario in all_scenarios()]


@lru_cache(maxsize=256)
def registered_scenario(name: str) -> Scenario:
    """A scenario by its id. It never reads a file, so it is safe for remote callers' input."""
    wanted = name.strip().lower()
    # Looking in the game of the same name first saves importing the others.
    likely = game_class(wanted).scenarios if wanted in _BUILT_IN else ()
    for scenario in chain(likely, all_scenarios()):
        if scenario.id.lower() == wanted:
            return scenario
    raise UsageError(unknown("scenario", name, scenarios()))


def find_scenario(name: ScenarioName) -> Scenario:
    """A scenario by its id, or by the path of its file."""
    if isinstance(name, Scenario):
        return name
    if not isinstance(name, str | os.PathLike):
        raise UsageError(unknown("scenario", name, scenarios()))
    if isinstance(name, str) and not (name.lower().endswith(".json") or os.path.dirname(name)):
        try:  # A scenario's id stays one, even beside a file of that name.
            return registered_scenario(name)
        except UsageError:
            if not (os.path.splitext(name)[1][1:].isalpha() or os.path.isfile(name)):
                raise
    scenario = read_scenario_file(name, FLAGSHIP)
    try:
        configure(scenario, {})
    except UsageError as error:
        raise UsageError(f"{os.fspath(name)}: {error}") from None
    return scenario


def find_scenarios(names: Iterable[ScenarioName]) -> list[Scenario]:
    """Like `find_scenario`, but a game's name stands for all of its scenarios."""
    found: dict[str, Scenario] = {}
    for name in names:
        folded = name.strip().lower() if isinstance(name, str) else ""
        is_game = folded in game_names()
        for scenario in game_class(folded).scenarios if is_game else [find_scenario(name)]:
            if found.setdefault(scenario.id, scenario) != scenario:
                raise UsageError(
                    f"Two scenarios have the id {scenario.id!r}. Give the file an `id` of its own."
                )
    return list(found.values())


def configure(scenario: Scenario, options: Mapping[str, Any]) -> AnyGame:
    """The scenario's game with these options. Raises UsageError if one is wrong."""
    return _configure(scenario, plain_json(options) if options else "{}")


@lru_cache(maxsize=256)
def _configure(scenario: Scenario, options_json: str) -> AnyGame:
    return game_class(scenario.game)(scenario, json.loads(options_json))


def is_refereed(scenario: Scenario, options: Mapping[str, Any]) -> bool:
    """Whether the options, or else the scenario's own, ask for `reward="referee"`."""
    return asks_for_referee(options if "reward" in options else scenario.options)


def check_remote_options(scenario: Scenario, options: Mapping[str, Any]) -> None:
    """Raises UsageError for options that a server's caller may not set."""
    for name in ("board", *game_class(scenario.game).exact_board_options):
        if options.get(name) is not None:
            raise UsageError(f"A server makes its own boards, so it takes no {name}. Give a seed.")


def check_seed(seed: Any) -> int:
    """The seed as an int, or a UsageError."""
    if isinstance(seed, bool) or not hasattr(seed, "__index__") or not 0 <= seed <= MAX_SEED:
        raise UsageError(f"The seed must be a whole number from 0 to 2**63 - 1; got {quote(seed)}.")
    return operator.index(seed)


def make(
    name: ScenarioName, seed: int = 0, *, board: Mapping[str, Any] | None = None, **options: Any
) -> Episode:
    """Starts an episode of the scenario `name`, which is an id or the path of a scenario file.

    The same name, options and `seed` give the same board on every machine. `board` takes an earlier
    episode's `board`, to play it in place of the seed's. Other keywords are the game's options,
    such as `level`, `max_steps` or `reward`. A wrong name, seed, board or option raises a
    ValueError.
    """
    options = whole_numbers(options) if options else options
    game = configure(find_scenario(name), options)
    seed = check_seed(seed)
    if board is not None and not isinstance(board, Mapping):
        raise UsageError(f"board must be an earlier episode's `board`; got {quote(board)}.")
    dealt = game.generate(seed) if board is None else game.load_board(board)
    episode = Episode(game, dealt, seed, options)
    if is_refereed(game.scenario, options):  # The referee is found by name, as the games are.
        episode = pkgutil.resolve_name(_REFEREED)(episode)
    return episode
