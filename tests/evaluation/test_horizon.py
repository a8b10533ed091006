# ruff: noqa: F811
import json
import re
from functools import partial
from pathlib import Path

import pytest

from phantom_gym import horizon, load_run
from phantom_gym.core.registry import game_class
from phantom_gym.evaluation.memories import KeywordSearch
from phantom_gym.runs.filters import choose_episodes
from phantom_gym.runs.suites import HORIZON_1
from tests.support.memories import SHORT, Everything, Leaky, clerk
from tests.support.quick import cli, quick_runs  # noqa: F401
from tests.support.runs import clean_workplace  # noqa: F401


def cards(run):
    return {card["memory"]: card for card in run.scorecard()["players"]}


def test_the_hash_is_pinned():
    assert HORIZON_1.installed_hash == HORIZON_1.hash, "A change that moves results is a new suite."


def test_the_default_command_needs_no_key_and_tells_the_memories_apart(cli, monkeypatch):
    monkeypatch.setenv("LLM_MODEL", "openai/not-to-be-paid-for")
    status, out, err = cli("horizon", "--json", "--run-id", "r")
    run, card = load_run("outputs/runs/r"), json.loads(out)
    assert status == 0 and card["standard"] and card == run.scorecard()
    assert card == json.loads((run.folder / "scorecard.json").read_text())
    assert list(cards(run)) == ["window:8", "summary:8000", "search:5", "full"]
    window, summary, search, full = card["players"]
    assert [band["mean"] for band in window["by_age"]][2::2] == [1, 0, 0]
    assert window["horizon"]["low"] < 8_000 < window["horizon"]["high"] < 16_000
    assert 7_000 < window["context_tokens"] < 9_000 and "as they age" in window["loses"]
    assert summary["recall"]["mean"] == full["recall"]["mean"] == 1
    assert full["horizon"]["text"] == "over 128k" and full["horizon"]["low"] == 128_000
    assert summary["prompt_tokens"] < 2_500_000 < full["prompt_tokens"]
    assert search["by_kind"]["plain"]["mean"] > 0.9 > 0.1 > search["by_kind"]["carried"]["mean"]
    assert "crates on carts" in search["loses"] and "does not fall" in search["horizon"]["text"]
    for player in card["players"]:
        assert sum(player["answers"].values()) == 5 * 105 and player["cost"] == 0
        assert (
            player["loses"] in err and player["loses"] in (run.folder / "scorecard.md").read_text()
        )

    _, out, _ = cli("horizon", "--memory", "summary:8000", "--dry-run")
    likely = re.search(r"Likely: .* ([\d,]+) prompt tokens", out)[1]
    assert int(likely.replace(",", "")) == pytest.approx(summary["prompt_tokens"], rel=1 / 3)


def test_fail_under_sets_the_status(cli):
    flags = "horizon", "-n", 2, "-a", "reports=16", "--fail-under"
    assert cli(*flags, 1, "--memory", "full")[0] == 0
    status, _, err = cli(*flags, 0.95, "--memory", "full,window:1")
    assert status == 1 and "exact with window:1 is 0." in err and "with full" not in err
    assert cli(*flags, 95)[0] == 2


def test_each_player_has_its_own_default_memories():
    run = horizon({"f": clerk, "best": "reference"}, n=1, **SHORT)
    found = [(c["player"], c["memory"], c["recall"]["mean"]) for c in run.scorecard()["players"]]
    assert found == [("f", "summary:8000", 1), ("best", "own", 1)]


def test_a_run_takes_another_memory_later_and_a_private_seed_gives_other_boards():
    public = horizon(memory="full", n=2, run_id="r", **SHORT)
    grown = horizon(memory=[Everything, "full"], n=2, run_id="r", **SHORT)
    private = horizon(memory="full", n=2, seed=987654321, **SHORT)
    assert set(cards(grown)) == {"full", "Everything"} and len(grown) == 4
    assert not {e.board_hash for e in public.digests()} & {e.board_hash for e in private.digests()}
    assert "987654321" not in json.dumps(private.scorecard())


def test_what_a_users_memory_spends_itself_is_unknown_and_a_paraphrase_is_named():
    class Shouting(Everything):
        def context(self):
            return "\n".join(message["content"].upper() for message in self.messages)

    run = horizon(memory={"loud": Shouting, "leaky": partial(Leaky, 0.5)}, n=2, **SHORT)
    loud, leaky = cards(run).values()
    assert loud["cost"] is None and "through a client of its own is unknown" in markdown(run)
    assert "none of the game's sentences" in loud["warnings"][0] and not leaky["warnings"]
    assert loud["horizon"]["text"] == "under 1k" and loud["horizon"]["high"] == 1_000


def test_a_few_orders_are_not_said_to_show_that_age_plays_no_part():
    (card,) = horizon(memory="search:5", n=1, **SHORT).scorecard()["players"]
    assert 0.1 < card["recall"]["mean"] < 0.9
    assert card["horizon"]["text"] == "too few orders to tell" and "any age" not in card["loses"]


def test_a_games_name_picks_its_episodes_under_every_memory():
    digests = horizon(memory="full,window:1", n=1, **SHORT).digests()
    assert choose_episodes(digests, None, "night-depot") == [0, 1]
    assert choose_episodes(digests, None, digests[1].scenario) == [1]


def markdown(run):
    return (run.folder / "scorecard.md").read_text()


def test_unreadable_replies_lose_their_orders_and_the_game_goes_on():
    run = horizon(lambda messages, tools: "Hm.", "window:1", 1, **SHORT)
    ((record,), (card,)) = run.episodes(), run.scorecard()["players"]
    assert record["status"] == "lost" and record["steps"] == 16
    assert card["lost_to_format"] == 1 and "unreadable replies" in card["warnings"][0]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("horizon -r 2", "each board once"),
        ("horizon -a reports=5000", "reports"),
        ("horizon -a load=1001", "load"),
        ("horizon -m notes:plain", "plays only shifting-pairs"),
        ("eval -m exact", "plays only night-depot"),
        ("bench --memory full,perfect", "plays one memory"),
    ],
)
def test_wrong_use_is_refused_at_once(cli, flags, words):
    status, _, err = cli(*flags.split())
    assert status == 2 and words in err and not Path("outputs").exists()


def test_the_checks_of_a_run_share_one_deal(monkeypatch):
    game, seeds = game_class("night-depot"), []
    generate = game.generate

    def counted(self, seed):
        seeds.extend([seed] * (self.options.reports == 9))
        return generate(self, seed)

    monkeypatch.setattr(game, "generate", counted)
    horizon(memory="window:1,search:1", n=1, options={"reports": 9})
    assert seeds == [0] * 3  # One for the checks, and one for each memory's episode.


def test_a_search_leaves_out_a_word_of_most_lines_unless_it_has_no_other():
    search = KeywordSearch(3)
    search.add([{"content": "Day 1: hinges\nDay 2: rope\nDay 3: nails"}])
    assert search.search("Day 4: rope") == ["Day 2: rope"]
    assert len(search.search("Day 4")) == 3
    search.close()
