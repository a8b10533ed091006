"""The same seeds and actions give the same boards and scores through every interface."""

import asyncio
import re
from functools import cache
from typing import NamedTuple

import gymnasium
import pytest

import phantom_gym
import phantom_gym.adapters.gymnasium  # noqa: F401 (registers the ids)
from phantom_gym.adapters.trl import EnvironmentFactory
from phantom_gym.core.record import credits_of
from phantom_gym.core.tools import Action
from phantom_gym.games.night_depot import exact
from phantom_gym.judging.records import record_of_calls
from tests.support.clients import mcp_http
from tests.support.inspect_eval import inspect_eval, records_in
from tests.support.scripted_server import failure, scripted_server, tool_calls
from tests.support.server import shared_server

SEEDS = (11, 12, 13)
SMALL_GRID = {"rows": 5, "cols": 5, "hazards": 4, "open": 5}
# Each has a difficulty option, so that one which an interface drops changes the boards. Only a
# conversation has a form to reward, so the maze's rubric cannot be the same everywhere.
OPTIONS = {
    "flash_fade_minefield_7x7": {"hazards": 8, "reward": "rubric"},
    "frozen-lake": {"grid_size": 5, "reward": "rubric"},
    "ascii-grid-maze": {"map_width": 5, "reward": "score"},
    "concentration": {"pairs": 4, "max_steps": 15, "reward": "rubric"},
    "shifting-pairs": {"level": 2},
    "dark-lake": {"level": 2},
    "fading-signals": {"level": 1},
    "hazard-odds": {"signal": "range"},
    "night-depot": {"reports": 8, "load": 20},
    "cascading_deduction_11x11": SMALL_GRID | {"reward": "referee"},
}
LADDERS = ("shifting-pairs", "dark-lake", "fading-signals")
"""No memory mode is named for these, so each interface must come to the notepad by itself."""
DEPOT = "night-depot"
"""Under a notepad it leaves every turn to the player. A test of its own tries another mode."""


class Expected(NamedTuple):
    """One episode through the Python API. `views` has the opening one, and one for each action."""

    episode: phantom_gym.Episode
    actions: list[Action]
    views: list[str]

    def reply(self, turn, native=False):
        """Notes say which game and turn come next, as a notepad prompt holds no history."""
        game, (tool, arguments) = self.episode.game, self.actions[turn]
        notes = f"{self.episode.seed} {turn + 1}" if game.is_sealed else None
        if native:
            return tool_calls((tool, arguments | ({"notes": notes} if notes else {})))
        return game.reply_form.write(self.actions[turn], notes)


class Seen(NamedTuple):
    """One episode through another interface. `board` is None where it is kept hidden."""

    shown: list[str]
    ending: dict
    board: dict | None = None
    credits: list[float] | None = None
    """As the trainer gets them, where that is not in a record."""
    step_rewards: list[float] | None = None


@cache
def expected(scenario):
    return [play_unevenly(phantom_gym.make(scenario, seed, **OPTIONS[scenario])) for seed in SEEDS]


def play_unevenly(episode):
    """The reference's moves, with random, repeated or refused ones among them."""
    players = [phantom_gym.player("reference"), phantom_gym.player("random", seed=1)]
    actions, views, result = [], [episode.view().text], None
    while not episode.done:
        best, any_move = (player.act(episode.view(), result) for player in players)
        action = {2: any_move, 4: actions and actions[-1]}.get(len(actions) % 6, best)
        if not episode.game.in_default_set:
            action = with_one_life(episode.seed, len(actions), best, any_move)
        result = episode.act(action.tool, **action.arguments).result
        actions.append(action)
        views.append(episode.view().text)
    return Expected(episode, actions, views)


def with_one_life(seed, turn, best, any_move):
    """A random move mostly ends these games, so the first board is played without one."""
    if turn == seed % 2:
        return Action(best.tool, dict.fromkeys(best.arguments, "?"))
    if seed == SEEDS[0]:
        return best
    if best.tool == "state_odds":
        return Action(best.tool, {"odds": [0.7 * chance for chance in best.arguments["odds"]]})
    return any_move if turn > 1 else best


def script(scenario):
    """Makes the expected moves, for as long as it is shown the expected boards."""

    def answer(request):
        shown = [m["content"] for m in request.messages if m["role"] in ("user", "tool")]
        noted = re.search(r"<notes>(\d+) (\d+)</notes>", shown[-1])
        first = int(noted[2]) if noted else 0
        turn = first + len(shown) - 1
        for game in expected(scenario):
            if noted and int(noted[1]) != game.episode.seed:
                continue
            if turn < len(game.actions) and all(map(str.endswith, shown, game.views[first:])):
                return game.reply(turn, native=request.body.get("tools"))
        return failure(400, f"No expected game shows this: {shown[-1]}")

    return answer


def from_records(records):
    return [
        Seen([turn["shown"] for turn in record["turns"]], record, record["board"])
        for record in sorted(records, key=lambda record: record["seed"])
    ]


def memory_of(scenario):
    if scenario in LADDERS:
        return {}
    return {"memory": "notepad:200b" if scenario == DEPOT else "full"}


def set_of(scenario):
    """The game's name, and the settings of an evaluation set that holds just these boards."""
    boards = {"scenario": scenario, "seed": SEEDS[0], "num_eval_examples": len(SEEDS)}
    return expected(scenario)[0].episode.game.name, boards | OPTIONS[scenario] | memory_of(scenario)


def through_runner(scenario, url, folder):
    settings = {"seed": SEEDS[0], "options": OPTIONS[scenario]} | memory_of(scenario)
    run = phantom_gym.evaluate(
        "openai/stand-in", scenario, len(SEEDS), base_url=url, out=folder, **settings
    )
    return from_records(run.episodes())


def through_openenv(scenario, url, folder):
    from visual_memory import VisualMemoryAction, VisualMemoryEnv

    async def play(seed, actions):
        async with VisualMemoryEnv(base_url=shared_server(), connect_timeout_s=120) as env:
            steps = [await env.reset(scenario=scenario, seed=seed, options=OPTIONS[scenario])]
            for tool, arguments in actions:
                action = VisualMemoryAction(tool_name=tool, arguments=arguments)
                steps.append(await env.step(action))
        assert not any("credit" in step.observation.model_dump_json() for step in steps)
        return Seen(
            [step.observation.board for step in steps],
            steps[-1].observation.outcome,
            credits=[(step.metadata or {}).get("credit") for step in steps[1:]],
            step_rewards=[step.reward for step in steps[1:]],
        )

    return [asyncio.run(play(game.episode.seed, game.actions)) for game in expected(scenario)]


def through_mcp(scenario, url, folder):
    async def play(seed, actions):
        reset = {"scenario": scenario, "seed": seed, "options": OPTIONS[scenario]}
        async with mcp_http(shared_server(), **reset) as seat:
            answers = [await seat.call(tool, **arguments) for tool, arguments in actions]
        opening = seat.welcome.instructions.removesuffix("\n\nReward: 0")
        shown, rewards = ([answer[key] for answer in answers] for key in ("board", "reward"))
        return Seen([opening, *shown], answers[-1]["outcome"], step_rewards=rewards)

    return [asyncio.run(play(game.episode.seed, game.actions)) for game in expected(scenario)]


def through_verifiers(scenario, url, folder):
    import verifiers as vf

    game, settings = set_of(scenario)
    client = vf.ClientConfig(api_base_url=url, api_key_var="OPENAI_API_KEY", max_retries=0)
    env = vf.load_environment(game, **settings)
    outputs = env.evaluate_sync(client, "stand-in", state_columns=["trajectory"])["outputs"]
    for output in outputs:
        credits = [step["extras"]["credit"] for step in output["trajectory"]]
        record = output["info"]["record"]
        assert credits == [turn["credit"] for turn in record["turns"] if not turn.get("automatic")]
        assert output["info"]["credit"] == credits_of(record)
    return from_records(
        output["info"]["record"] | {"reward": output["reward"], "score": output["metrics"]["score"]}
        for output in outputs
    )


def through_gymnasium(scenario, url, folder):
    settings = OPTIONS[scenario] | memory_of(scenario)
    env, seen = gymnasium.make(f"phantom_gym/{scenario}-v0", **settings), []
    for game in expected(scenario):
        opening, _ = env.reset(seed=game.episode.seed)
        replies = map(game.reply, range(len(game.actions)))
        shown, rewards, _, _, infos = zip(*map(env.step, replies), strict=True)
        ending = infos[-1] | {"reward": sum(rewards), "memory": str(env.unwrapped.dialogue.memory)}
        board, credits = env.unwrapped.dialogue.episode.board, [i.get("credit") for i in infos]
        seen.append(Seen([opening, *shown], ending, board, credits, list(rewards)))
    return seen


def through_trl(scenario, url, folder):
    factory = EnvironmentFactory(**set_of(scenario)[1] | {"memory": "full"})
    env, seen = factory(), []
    for row, game in zip(factory.dataset("eval"), expected(scenario), strict=True):
        shown = [env.reset(**row)]
        shown += [getattr(env, tool)(**arguments) for tool, arguments in game.actions]
        shown[-1] = shown[-1].removesuffix("\n\nThe game is over. Make no more calls.")
        seen.append(Seen(shown, env.record | {"reward": env.get_reward()}, env.record["board"]))
    return seen


def through_inspect(scenario, url, folder):
    game, settings = set_of(scenario)
    log = inspect_eval(game, url, folder, settings)
    scores = [sample.scores["outcome"].value for sample in log.samples]
    for sample in log.samples:
        assert sample.scores["outcome"].metadata["credit"] == credits_of(sample.store["record"])
    return from_records(
        record | {"score": score["score"], "reward": score["reward"]}
        for record, score in zip(records_in(log), scores, strict=True)
    )


INTERFACES = {
    "runner": through_runner,
    "openenv": through_openenv,
    "mcp": through_mcp,
    "verifiers": through_verifiers,
    "gymnasium": through_gymnasium,
    "trl": through_trl,
    "inspect": through_inspect,
}


@pytest.mark.parametrize("scenario", OPTIONS)
@pytest.mark.parametrize("interface", INTERFACES)
def test_an_interface_agrees_with_the_python_api(interface, scenario, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    with scripted_server(script(scenario)) as server:
        episodes = INTERFACES[interface](scenario, server.url, tmp_path)

    for (shown, ending, board, credits, step_rewards), game in zip(
        episodes, expected(scenario), strict=True
    ):
        assert ending["status"] == game.episode.status, ending.get("error")
        # A record lacks the view after the last action, which no model is sent.
        assert len(shown) in (len(game.views), len(game.views) - 1)
        for text, view in zip(shown, game.views, strict=False):
            assert text[-len(view) :] == view
        if interface in ("openenv", "mcp"):
            assert board is None
        else:
            has_notepad = (
                game.episode.game.is_sealed and interface != "trl"
            )  # TRL keeps the history.
            assert ending["memory"] == ("notepad:200b" if has_notepad else "full")
            assert board == game.episode.board
        outcome = game.episode.outcome()
        assert ending["score"] == outcome.score
        assert ending["reward"] == pytest.approx(outcome.reward, abs=1e-9)
        assert ending["metrics"] | {"format_reward": 0} == outcome.metrics | {"format_reward": 0}
        judged = credits_of(record_of_calls(game.episode))
        if "turns" in ending:
            assert credits_of(ending) == judged
        if game.episode.is_refereed:
            assert credits in (None, judged)
            assert step_rewards in (None, [0] * (len(judged) - 1) + [outcome.reward])


@pytest.mark.parametrize("interface", ["runner", "verifiers", "inspect"])
def test_reports_without_orders_play_themselves_alike(interface, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "unused")
    monkeypatch.setitem(globals(), "memory_of", lambda scenario: {"memory": "window:2"})
    with scripted_server(lambda request: exact.reply(request.messages, [])) as server:
        episodes = INTERFACES[interface](DEPOT, server.url, tmp_path)

    for seed, (_, record, *_) in zip(SEEDS, episodes, strict=True):
        dialogue = phantom_gym.Dialogue(phantom_gym.make(DEPOT, seed, **OPTIONS[DEPOT]), "window:2")
        while not dialogue.done:
            dialogue.reply(exact.reply(dialogue.messages(), []))
        assert 0 < record["score"] == dialogue.outcome().score < 1
        assert record["orders"] == dialogue.record()["orders"]
        assert credits_of(record) == dialogue.credits


def test_the_games_above_could_tell_interfaces_apart():
    games = [game for scenario in OPTIONS for game in expected(scenario)]
    assert len({game.episode.game.name for game in games}) == 9
    assert {game.episode.status for game in games} == {"won", "lost", "truncated"}
    for scenario in OPTIONS:
        assert any(0 < game.episode.outcome().score < 1 for game in expected(scenario))
    for scenario in (*LADDERS, "hazard-odds", DEPOT):
        assert {game.episode.status for game in expected(scenario)} == {"won", "lost"}
    outcomes = [game.episode.outcome() for game in games if game.episode.is_refereed]
    assert any(0.01 < outcome.reward < outcome.score for outcome in outcomes)
    assert not all(step.ok for game in games for step in game.episode.steps)
