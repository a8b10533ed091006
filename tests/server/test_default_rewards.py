"""What the server and Gymnasium pay by default cannot be farmed."""

import asyncio
from random import Random
from statistics import fmean

import pytest

import phantom_gym
from phantom_gym.adapters.gymnasium import PhantomGymEnv
from phantom_gym.core.tools import Action
from phantom_gym.server.session import Session


def from_the_server(scenario, seed, calls):
    async def play():
        session = Session()
        await session.reset(seed, scenario)
        return [(await session.call(*call)).reward for call in calls]

    return asyncio.run(play())


def from_gymnasium(scenario, seed, calls):
    env = PhantomGymEnv(scenario)
    env.reset(seed=seed)
    form = env.dialogue.episode.game.reply_form
    return [env.step(form.write(call, None))[1] for call in calls]


def calls_of(player, scenario, seed):
    episode = phantom_gym.make(scenario, seed)
    phantom_gym.play(episode, phantom_gym.player(player))
    return [Action(step.tool, step.arguments) for step in episode.steps]


@pytest.mark.parametrize("paid", [from_the_server, from_gymnasium])
@pytest.mark.parametrize("seed", range(2))
def test_no_walk_through_the_maze_earns_more_than_the_shortest(paid, seed):
    maze = "ascii-grid-maze"
    best = calls_of("reference", maze, seed)
    late = [Action("move", {"direction": "WAIT"})] * 3 + best
    walks = [best, late, calls_of("random", maze, seed)]
    most, *others = (sum(paid(maze, seed, walk)) for walk in walks)
    assert max(others) < most == pytest.approx(1)


@pytest.mark.parametrize("scenario", ["ambiguous_cluster_10x10", "directional_trap_8x8"])
def test_digging_at_random_earns_no_more_than_stopping(scenario):
    totals, rewards = [], set()
    for seed in range(20):
        episode, rng = phantom_gym.make(scenario, seed), Random(seed)
        cells = [(row, col) for row in range(8) for col in range(8)]
        rng.shuffle(cells)
        digs = (Action("reveal_cell", {"row": row, "col": col}) for row, col in cells)
        legal = [dig for dig in digs if episode.fork().act(dig.tool, **dig.arguments).ok]
        paid = from_the_server(scenario, seed, legal)
        totals.append(sum(paid))
        rewards.update(paid)
    assert fmean(totals) <= 0 and 0.15 in rewards
