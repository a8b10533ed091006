# ruff: noqa: F811
import itertools
import json
import re
import signal
import threading
import time
from dataclasses import replace
from pathlib import Path
from random import Random

import pytest

import phantom_gym
from phantom_gym import bench, evaluate
from phantom_gym.core.levels import level_meaning
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.player_replies import as_reply
from phantom_gym.games.dark_lake import game as dark_lake
from phantom_gym.models.routes import litellm
from phantom_gym.reports.comparison import paired_difference
from phantom_gym.runs.run import Run
from phantom_gym.runs.store import read_index
from phantom_gym.runs.suites import PHANTOM_1
from tests.support.bench import PAIRS_LADDER, knowing, pairs_player, sound_reply
from tests.support.quick import cli, quick_runs  # noqa: F401
from tests.support.runs import clean_workplace, line_count, start, wait_until  # noqa: F401
from tests.support.scripted_server import Reply, scripted_server

RUN = Path("outputs/runs/r")
PRICED = {"input_cost_per_token": 0.01, "output_cost_per_token": 0.0}  # A dollar a reply.


@pytest.fixture(scope="module", autouse=True)
def boards():
    knowing(range(1, 4), 12)


def silent(messages, tools):
    return "Hm."


def only_player(run):
    (player,) = run.scorecard()["players"]
    return player


def boards_of(run, player=None):
    return {e.board for e in run.digests() if player in (None, e.player)}


def test_the_hash_is_pinned():
    assert PHANTOM_1.installed_hash == PHANTOM_1.hash, (
        "A change that moves results needs a new suite."
    )


def test_the_hash_moves_with_one_word_of_a_briefing_and_with_a_rule(monkeypatch):
    def suite_hash(suite):
        return replace(suite).installed_hash

    lake = replace(PHANTOM_1, ladders=("dark-lake",), top=2)
    before, briefing = suite_hash(lake), dark_lake.briefing
    with monkeypatch.context() as patch:
        patch.setattr(dark_lake, "briefing", lambda *a: briefing(*a).replace("lake", "pond", 1))
        assert suite_hash(lake) != before
    with monkeypatch.context() as patch:
        patch.setattr(dark_lake, "ROUNDS", 13)
        assert suite_hash(lake) != before
    assert suite_hash(lake) == before


def test_built_in_players_get_levels_that_mean_what_they_hold(cli):
    flags = f"bench -m span:16,span:48 --ladders {PAIRS_LADDER} -n 16 --run-id r --json"
    status, out, err = cli(*flags.split())
    run, card = phantom_gym.load_run(RUN), json.loads(out)
    assert status == 0 and card == run.scorecard() == json.loads(
        (RUN / "scorecard.json").read_text()
    )
    assert (card["suite"], card["standard"], card["hash"]) == ("phantom-1", False, PHANTOM_1.hash)
    for player, truth in zip(card["players"], (3.9, 6.5), strict=True):  # From docs/baselines.md.
        ladder = player["ladders"][PAIRS_LADDER]
        assert ladder["low"] < truth < ladder["high"] and ladder["episodes"] == 16
        assert player["level"]["mean"] == ladder["mean"] and player["odds"] is None
        assert ladder["text"] in err and ladder["text"] in (RUN / "scorecard.md").read_text()
    assert len(boards_of(run, "span:16")) == len(boards_of(run, "span:48")) == 16
    by_name = {(e.scenario, e.seed): e.board_hash for e in run.digests()}
    assert all(by_name[e.scenario, e.seed] == e.board_hash for e in run.digests())
    alone = evaluate("span:16", PAIRS_LADDER, 1, options={"level": 4})
    assert paired_difference(alone.digests(), run.digests()).boards == 1


@pytest.mark.parametrize(
    ("game", "level", "words"),
    [
        (PAIRS_LADDER, 6, "boards of about 23 pairs"),
        (PAIRS_LADDER, 6.5, "boards of about 27 pairs"),
        (PAIRS_LADDER, 0, "boards of fewer than 4 pairs"),
        ("dark-lake", 13, "maps of more than 40 by 40 cells"),
        ("fading-signals", 12, "boards of about 40 by 40 cells"),
    ],
)
def test_what_a_level_means(game, level, words):
    assert level_meaning(game, level) == words


def test_the_ends_of_a_ladder_are_found_early():
    run = bench({"loses": pairs_player(0), "wins": "reference"}, PAIRS_LADDER)
    loser, winner = run.scorecard()["players"]
    assert (loser["level"]["mean"], winner["level"]["mean"]) == (0, 13)
    assert loser["level"]["text"] == "below 1" and winner["level"]["text"] == "above 12"
    assert loser["episodes"] <= 20 and winner["episodes"] <= 24
    assert loser["finished"] and winner["finished"] and not loser["warnings"]
    assert "state of its own" in loser["caveats"][0]


def test_games_lost_to_the_format_are_counted_and_warned_of():
    def cut_above_2(messages, tools):
        cut = {"choices": [{"message": {"content": "Let me"}, "finish_reason": "length"}]}
        return sound_reply(messages, 2) or cut

    def off_the_board(messages, tools):
        return '{"tool": "flip", "arguments": {"row": 99, "col": 99}}'

    run = bench([silent, cut_above_2, off_the_board], PAIRS_LADDER, n=8)
    mute, cut, refused = run.scorecard()["players"]
    assert (mute["lost_to_format"], mute["lost_to_cut_replies"]) == (1, 0)
    assert "lost to the reply format" in mute["warnings"][0]
    losses = sum(e.status != "won" for e in run.digests() if e.player == "cut_above_2")
    assert cut["lost_to_format"] == cut["lost_to_cut_replies"] == losses / 8 > 0
    assert "raise --max-tokens" in cut["warnings"][0]
    assert refused["lost_to_format"] == 0 and "refused calls" in refused["warnings"][0]


def test_errors_are_no_losses_and_a_resumed_bench_equals_an_unbroken_one():
    player, rng = pairs_player(3), Random(0)

    def flaky(messages, tools):
        if rng.random() < 0.08:
            raise ConnectionError
        return player(messages)

    unbroken = bench({"p": player}, PAIRS_LADDER, n=12, concurrency=1)
    for tries in itertools.count(1):
        run = bench({"p": flaky}, PAIRS_LADDER, n=12, run_id="r", concurrency=tries)
        card = only_player(run)
        if card["finished"]:
            break
        assert card["errors"] and card["episodes"] + card["errors"] == len(run)
        assert "episodes left to play" in card["caveats"][-1] and tries < 50
    assert tries > 1 and boards_of(run) == boards_of(unbroken)
    assert card["ladders"] == only_player(unbroken)["ladders"]


def test_a_killed_bench_plays_the_same_levels():
    player = pairs_player(2)

    def script(request):
        if line_count(RUN / "episodes.jsonl") >= 3:
            process.kill()  # It waits for this reply, so it cannot have finished.
        return player(request.messages)

    with scripted_server(script) as server:
        flags = ["-m", "m", "--base-url", server.url, "--ladders", PAIRS_LADDER, "-n", 12]
        with start("bench", *flags, "--concurrency", 1, "--run-id", "r") as process:
            process.communicate()
        assert not only_player(phantom_gym.load_run(RUN))["finished"]
        resumed = bench("m", PAIRS_LADDER, 12, base_url=server.url, run_id="r")
        unbroken = bench("m", PAIRS_LADDER, 12, base_url=server.url)
    assert resumed.scorecard() == unbroken.scorecard() and boards_of(resumed) == boards_of(unbroken)
    assert line_count(resumed.path) == 12


def test_the_ladders_share_the_concurrency():
    at_once, most, lock = 0, 0, threading.Lock()
    together = threading.Barrier(3)

    def counting(messages, tools):
        nonlocal at_once, most
        with lock:
            at_once += 1
            most = max(most, at_once)
        together.wait(30)
        with lock:
            at_once -= 1
        return "Hm."

    run = bench(counting, PHANTOM_1.ladders, n=4, concurrency=3)
    assert most == 3 and only_player(run)["errors"] == 0


def test_failures_takes_a_ladder_for_all_its_levels_and_names_each(cli):
    run = bench("span:0", "shifting-pairs,dark-lake", n=4)
    lost = [e.scenario for e in run.digests() if e.game == "dark-lake" and e.status != "won"]
    _, out, _ = cli("failures", run.folder, "--scenario", "dark-lake")
    assert len(set(lost)) > 1 and f"{len(lost)} of 4 episodes" in out
    assert sorted(re.findall(r"span:0 on (\S+), seed", out)) == sorted(lost)


def test_a_seed_gives_boards_of_its_own():
    runs = [bench(silent, PAIRS_LADDER, n=8, seed=seed) for seed in (0, 1, 2, 2**63 - 1)]
    assert len({e.board_hash for run in runs for e in run.digests()}) == 4 * 8
    cards = [run.scorecard() for run in runs]
    assert [card["private_boards"] for card in cards] == [False, True, True, True]
    assert len({card["hash"] for card in cards}) == 1


def test_only_a_model_on_the_whole_unchanged_suite_is_standard():
    with scripted_server(lambda request: Reply("Hm.", "length")) as server:
        told = {"model_args": {"reasoning_effort": "low", **PRICED}, "max_tokens": 7}
        model = bench("m", PAIRS_LADDER, n=1, base_url=server.url, **told)
    player = only_player(model)
    assert (player["reasoning_effort"], player["max_tokens"]) == ("low", 7)
    assert (player["model_ids"], player["tool_calls"]) == (["m"], "native")
    assert (player["prompt_tokens"], player["cost"]) == (400, 4)
    assert player["output_tokens_per_turn"] == 10 and not player["standard"]

    whole = bench({"m": silent}, run_id="r", seed=5, tool_calls="text", memory="Notepad:200b")
    assert only_player(whole)["odds"]["episodes"] == 100 and not whole.scorecard()["standard"]
    as_a_model = whole.description | {"players": model.description["players"]}

    def is_standard(part="bench", **changes):
        changed = as_a_model | {part: as_a_model[part] | changes}
        return Run(whole.path, read_index(RUN), changed).scorecard()["standard"]

    assert is_standard()
    for change in ({"n": 8}, {"hash": "0"}, {"odds": None}, {"ladders": [PAIRS_LADDER]}):
        assert not is_standard(**change)
    assert not is_standard(odds_boards=101), "One board has no result."
    for change in (
        {"memory": "perfect"},
        {"observation": "svg"},
        {"options": {"max_steps": 99}},
        {"system_prompt": "Think."},
    ):
        assert not is_standard("settings", **change)


def test_the_cost_limit_stops_a_bench_that_then_goes_on():
    player = pairs_player(2)
    with scripted_server(lambda request: player(request.messages)) as server:
        same = {"base_url": server.url, "model_args": PRICED, "run_id": "r", "n": 8}
        stopped = only_player(bench("m", PAIRS_LADDER, max_cost=12, **same))
        assert not stopped["finished"] and stopped["cost"] == len(server.requests) < 16
        ended = only_player(bench("m", PAIRS_LADDER, max_cost=1000, **same))
    assert ended["cost"] == len(server.requests)
    assert ended["ladders"] == only_player(bench(player, PAIRS_LADDER, n=8))["ladders"]


def test_a_bench_resumes_only_as_the_same_bench():
    bench(silent, PAIRS_LADDER, n=4, run_id="r")
    evaluate("random", PAIRS_LADDER, 1, run_id="plain")
    with pytest.raises(ValueError, match=r"is a bench.* with `phantom-gym bench`"):
        evaluate("random", PAIRS_LADDER, 1, run_id="r")
    with pytest.raises(ValueError, match=r"is not a bench.* with `phantom-gym eval`"):
        bench("random", PAIRS_LADDER, run_id="plain")
    with pytest.raises(ValueError, match="is not a bench, so it has no scorecard"):
        phantom_gym.load_run("outputs/runs/plain").scorecard()
    for change, words in (({"n": 8}, "n was 4"), ({"n": 4, "memory": "full"}, "memory was")):
        with pytest.raises(ValueError, match=words):
            bench(silent, PAIRS_LADDER, run_id="r", **change)
    grown = only_player(bench(silent, "Dark-Lake", n=4, run_id="r"))
    assert list(grown["ladders"]) == [PAIRS_LADDER, "dark-lake"] and grown["finished"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--ladders dark-lak", "Did you mean 'dark-lake'"),
        ("--ladders ,", "Name what to play"),
        ("-a level=5", "picks the levels itself"),
        ("-a max_stepz=5", "Did you mean 'max_steps'"),
        ("-r 2", "each board once"),
        ("-n 0", "-n must be"),
        ("-n 10001", "at most 10,000"),
        ("--observation png", "Unknown observation"),
    ],
)
def test_wrong_use_is_refused_before_anything_is_written(cli, flags, words):
    status, out, err = cli("bench", *flags.split())
    assert (status, out, err.count("\n")) == (2, "", 1) and words in err
    assert not Path("outputs").exists()


def test_scenarios_are_called_ladders():
    with pytest.raises(ValueError, match="as ladders"):
        bench("random", scenarios="dark-lake")


@pytest.mark.parametrize("stop", [SystemExit, KeyboardInterrupt])
def test_an_agent_that_exits_stops_the_run_and_the_next_run_works(stop):
    def quits(messages, tools):
        raise stop

    with pytest.raises(stop):
        bench(quits, PAIRS_LADDER, 2)
    assert len(bench("random", PAIRS_LADDER, 2)) == 2


def test_sigterm_stops_a_bench_as_ctrl_c_does_even_if_it_comes_twice(cli, request):
    # verifiers installs a handler in any process that builds one of its environments.
    theirs = signal.signal(signal.SIGTERM, signal.SIG_DFL)
    request.addfinalizer(lambda: signal.signal(signal.SIGTERM, theirs))

    def script(_):
        if len(server.requests) == 1:
            for _ in range(2):
                signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
                time.sleep(0.1)
        return "Hm."

    def handler():
        return signal.getsignal(signal.SIGTERM)

    with scripted_server(script) as server:
        flags = ("-m", "m", "--base-url", server.url, "--ladders", PAIRS_LADDER, "-n", 1)
        before = handler()
        status, _, err = cli("bench", *flags, "--run-id", "r")
        assert (status, handler()) == (143, before) and "--run-id r" in err
        assert cli("bench", *flags, "--run-id", "r")[0] == 0
    assert len(server.requests) == 4  # The reply that was under way was kept.


def test_a_dry_run_states_what_it_assumes(cli):
    status, out, _ = cli("bench", "-m", "gpt-4o-mini", "--ladders", PAIRS_LADDER, "--dry-run")
    assert status == 0 and "player of level 6" in out and "200 tokens a reply" in out
    assert "Episodes to play: 40 " in out and not Path("outputs").exists()


@pytest.mark.slow
def test_a_level_6_player_costs_what_the_dry_run_says(capsys):
    """Each prompt of a span player of about level 6 is counted, with a full notepad."""
    spans = {PAIRS_LADDER: "span:40", "dark-lake": "span:50", "fading-signals": "span:17"}
    tokens = 0
    for name, span in (*spans.items(), ("hazard-odds", "reference")):
        run = bench(span, name)
        assert name not in spans or abs(only_player(run)["level"]["mean"] - 6) < 0.6
        for record in run.episodes():
            dialogue = phantom_gym.Dialogue(
                phantom_gym.make(name, record["seed"], **record["options"])
            )
            for turn in record["turns"]:
                sent = [json.dumps(dialogue.tools), *(m["content"] for m in dialogue.messages())]
                tokens += len(litellm().encoding.encode("".join(sent)))
                action = Action(turn["calls"][0]["tool"], turn["calls"][0]["arguments"])
                dialogue.reply(as_reply(dialogue, action, "3:k 17/" * 30))
    bench("gpt-4o-mini", dry_run=True)
    likely = re.search(r"Likely: .* ([\d,]+) prompt tokens", capsys.readouterr().out)[1]
    assert tokens < 1_500_000 and 0.5 < int(likely.replace(",", "")) / tokens < 2
