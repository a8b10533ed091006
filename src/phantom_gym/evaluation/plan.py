"""Turns what the user asked for into episodes to play, and refuses wrong use before any starts."""

import dataclasses
import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from phantom_gym.core.errors import UsageError, unknown
from phantom_gym.core.registry import (
    check_seed,
    configure,
    default_scenarios,
    find_scenarios,
    game_class,
    make,
)
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.text import one_line
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.evaluation.entrants import Entrant, listed, read_entrants
from phantom_gym.evaluation.settings import RunSettings
from phantom_gym.models.credentials import load_env_file
from phantom_gym.runs.digest import Digest, EpisodeKey

_log = logging.getLogger(__name__)

BUILT_IN_BOARDS = 20
MAX_EPISODES = 100_000_000
REWARD_MODES = ("custom", "openenv")


class Setup(NamedTuple):
    """One entry of a run: a scenario, as the run plays it."""

    label: str
    """What it is called in results."""
    scenario: Scenario
    options: Mapping[str, Any]
    rules_version: int
    chat: Mapping[str, Any]
    """The keywords of its Dialogue."""
    openenv_url: str | None

    @classmethod
    def of(cls, scenario: Scenario, options: Mapping[str, Any], settings: RunSettings) -> "Setup":
        version, chat = game_class(scenario.game).rules_version, settings.shaping("prompts")
        return cls(scenario.id, scenario, options, version, chat, settings.openenv_url)

    def dialogue(self, seed: int, **changes: Any) -> Dialogue:
        return Dialogue(make(self.scenario, seed, **self.options), **{**self.chat, **changes})


class Job(NamedTuple):
    """An episode to play."""

    entrant: Entrant
    setup: Setup
    seed: int
    rollout: int

    @property
    def key(self) -> EpisodeKey:
        return self.entrant.name, self.setup.label, self.seed, self.rollout


@dataclass(frozen=True)
class Plan:
    settings: RunSettings
    entrants: list[Entrant]
    setups: list[Setup]
    boards: int
    """For each scenario."""

    @property
    def episodes_each(self) -> int:
        return len(self.setups) * self.boards * self.settings.rollouts

    def jobs(self, entrant: Entrant) -> Iterator[Job]:
        """Board by board, so that a run which stops early has covered the scenarios evenly."""
        first = self.settings.seed
        for seed in range(first, first + self.boards):
            for setup in self.setups:
                for rollout in range(self.settings.rollouts):
                    yield Job(entrant, setup, seed, rollout)

    def jobs_among(self, entrant: Entrant, keys: Iterable[EpisodeKey]) -> Iterator[Job]:
        """The entrant's jobs that have these keys, in their order."""
        setups, first = {setup.label: setup for setup in self.setups}, self.settings.seed
        for player, scenario, seed, rollout in keys:
            is_planned = first <= seed < first + self.boards and rollout < self.settings.rollouts
            if player == entrant.name and scenario in setups and is_planned:
                yield Job(entrant, setups[scenario], seed, rollout)

    def count_missing(self, entrant: Entrant, stored: Iterable[Digest]) -> Counter[str]:
        """By scenario, the entrant's episodes that have no result. It walks only what is stored."""
        each = self.boards * self.settings.rollouts
        missing = Counter({setup.label: each for setup in self.setups})
        finished = (episode.key for episode in stored if episode.status != "error")
        missing.subtract(job.setup.label for job in self.jobs_among(entrant, finished))
        return missing


def make_plan(players: Any, scenarios: Any, **given: Any) -> Plan:
    """`given` holds run settings. Each scenario is one entry, under its own id."""
    load_env_file()
    settings = RunSettings.read(**given)
    chosen = default_scenarios() if scenarios is None else find_scenarios(listed(scenarios))
    if not chosen:
        raise UsageError("Name a scenario. `phantom-gym list` shows them.")
    options, notes = _share_options(chosen, settings)
    setups = [Setup.of(scenario, options[scenario.id], settings) for scenario in chosen]
    plan = plan_entries(players, setups, settings)
    for note in notes + _unused(plan.entrants, settings):
        _log.warning("%s", one_line(note))
    return plan


def plan_entries(players: Any, setups: list[Setup], settings: RunSettings) -> Plan:
    """A run of these entries. One scenario can stand in it twice, under two labels."""
    for label, count in Counter(setup.label for setup in setups).most_common(1):
        if count > 1:
            raise UsageError(f"Two entries of the run are labelled {label!r}. Rename one.")
    for setup in setups:
        setup.dialogue(settings.seed)  # An impossible recipe or a wrong mode fails here.
    entrants = read_entrants(players, settings)
    only_built_in = all(entrant.kind == "built-in" for entrant in entrants)
    boards = int(settings.n or (BUILT_IN_BOARDS if only_built_in else 1))
    check_seed(settings.seed + boards - 1)
    plan = Plan(settings, entrants, setups, boards)
    if plan.episodes_each * len(entrants) > MAX_EPISODES:
        raise UsageError(f"A run holds at most {MAX_EPISODES:,} episodes. Lower -n or -r.")
    for entrant in entrants:
        if entrant.kind == "model" and settings.max_cost is not None and not entrant.agent.price:
            raise UsageError(
                f"--max-cost needs a price, and none is known for {entrant.name}. Give it in "
                "dollars a token: --model-args "
                """'{"input_cost_per_token": 1e-6, "output_cost_per_token": 4e-6}'."""
            )
        if entrant.kind == "function" and settings.max_cost is not None:
            raise UsageError(f"max_cost needs a price, and the function {entrant.name} has none.")
    return plan


def _share_options(
    scenarios: Sequence[Scenario], settings: RunSettings
) -> tuple[dict[str, dict[str, Any]], list[str]]:
    """Gives each option to the games that have it. One that no game has is refused."""
    wanted = _with_reward_mode(settings)
    shares: dict[str, dict[str, Any]] = {}
    known: dict[str, None] = {}
    left_out: dict[str, dict[str, None]] = defaultdict(dict)
    for scenario in scenarios:
        names = [field.name for field in dataclasses.fields(game_class(scenario.game).options_type)]
        known |= dict.fromkeys(names)
        share = shares[scenario.id] = {name: wanted[name] for name in wanted if name in names}
        if "reward" in share and not _pays(scenario, share["reward"]):
            del share["reward"]
        for name in wanted.keys() - share.keys():
            left_out[name][scenario.game] = None
    notes = []
    for name in filter(left_out.__contains__, wanted):
        games = ", ".join(left_out[name])
        if name not in known:
            raise UsageError(unknown("option", name, known))
        if name != "reward":
            notes.append(f"Only some games have the option {name}. Played without it: {games}.")
        elif any("reward" in share for share in shares.values()):
            notes.append(
                f"Only some games have the {wanted[name]} reward. Paid their own: {games}."
            )
        else:
            shares[scenarios[0].id][name] = wanted[name]  # Refused below, with the choices.
    for scenario in scenarios:
        try:
            configure(scenario, shares[scenario.id])
        except UsageError as error:
            raise UsageError(f"{scenario.id}: {error}") from None
    return shares, notes


def _with_reward_mode(settings: RunSettings) -> Mapping[str, Any]:
    mode, options = settings.reward_mode, settings.options
    if mode not in REWARD_MODES:
        raise UsageError(unknown("reward mode", mode, REWARD_MODES))
    if mode == "custom":
        return options
    if options.get("reward", mode) != mode:
        raise UsageError(f"--reward-mode {mode} contradicts the option reward. Give one of them.")
    return {**options, "reward": mode}


def _pays(scenario: Scenario, reward: Any) -> bool:
    try:
        configure(scenario, {"reward": reward})
    except UsageError:
        return False
    return True


def _unused(entrants: Sequence[Entrant], settings: RunSettings) -> list[str]:
    players = ", ".join(entrant.name for entrant in entrants if not entrant.reads_prompts)
    if players and (settings.memory is not None or settings.observation != "text"):
        return [f"--memory and --observation shape prompts, so they do not affect {players}."]
    return []
