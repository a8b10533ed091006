"""Games written from `phantom_gym.authoring` alone: today's tutorial, and those of 0.2.0's docs."""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import pytest

import phantom_gym
from phantom_gym import authoring as gym
from phantom_gym.audit.audit import play_policy, policies
from phantom_gym.core import registry
from phantom_gym.core.levels import level_meaning, level_range
from tests.support.exploits import game_of
from tests.support.pages import ROOT, blocks

DESK = "lost-and-found"
OLD = Path(__file__).parents[1] / "cases" / "games_0_2"
TUTORIAL = "\n\n".join(
    block.code
    for block in blocks(ROOT / "docs/tutorials/new-game.md")
    if block.code.startswith("# desk.py")
)


@pytest.fixture
def install(monkeypatch):
    """Registers a game's class, or the class of that name in some source text."""

    def forget():
        for cached in (registry.game_class, registry.registered_scenario, registry._configure):
            cached.cache_clear()

    def register(game, source=""):
        module = sys.modules["own_game"] = ModuleType("own_game")
        exec(source, vars(module))
        module.Game = getattr(module, game) if source else game
        monkeypatch.setitem(registry._BUILT_IN, module.Game.name, "own_game:Game")
        forget()
        return module.Game

    yield register
    sys.modules.pop("own_game", None)
    forget()


@pytest.fixture
def desk(install):
    return install("LostAndFound", TUTORIAL)


def wins(player, level):
    games = (phantom_gym.make(DESK, seed, level=level) for seed in range(20))
    return sum(phantom_gym.play(game, phantom_gym.player(player)).won for game in games)


def test_the_tutorials_ladder_is_short_and_uses_only_public_names():
    assert len(TUTORIAL.splitlines()) < 250 and max(map(len, TUTORIAL.splitlines())) <= 100
    assert re.findall(r".*phantom_gym.*", TUTORIAL) == ["from phantom_gym import authoring as gym"]
    assert set(re.findall(r"\bgym\.(\w+)", TUTORIAL)) <= set(gym.__all__)


@pytest.mark.parametrize("level", [1, 3, 12])
def test_the_tutorials_ladder_passes_the_checker(desk, level):
    phantom_gym.check_game(DESK, seeds=3, level=level)


def test_its_levels_ask_for_more_facts(desk):
    assert [wins("span:12", 1), wins("span:12", 12), wins("reference", 12)] == [20, 0, 20]
    assert level_range(DESK) == range(1, 13)
    assert level_meaning(DESK, 2) == "boards of about 12 cells"


def test_its_palette_gives_the_text_the_picture_and_the_controls(desk):
    episode = phantom_gym.make(DESK)
    assert ">yam<" in episode.view().svg and "yam" in episode.view().text
    episode.act("open", row=2, col=2)
    view, controls = episode.view(), desk.controls(episode.view())
    assert "yam" not in repr([view, view.text, view.data, view.svg, controls])
    assert view.data["cells"][2] == ["?", "?", "-", "?"] and "2 ? ? - ?" in view.text
    assert controls.cells[2][1:3] == ["a shut locker", "an empty locker"]
    assert controls.legend.marks == {"A shut locker": (0, 0), "An empty locker": (2, 2)}
    (mode,) = controls.modes
    assert len(mode.clicks) == 15 and mode.clicks[1, 1] == [("open", {"row": 1, "col": 1})]
    assert "? is a shut locker, - is an empty locker." in episode.picture_briefing


def test_the_notes_of_a_fact_store_are_enough_to_win(desk):
    episode, notes = phantom_gym.make(DESK, 5), ""
    while not episode.done:
        known = desk.knowledge(episode.view()).with_notes(notes)
        notes, move = known.notes(), desk.best_action(known)
        assert desk.judge(known, move).verdict == "sound" and len(notes) <= 200
        episode.act(move.tool, **move.arguments)
    assert episode.status == "won"


def test_a_note_that_was_cut_short_gives_no_false_fact(desk):
    episode = phantom_gym.make(DESK)
    episode.act("open", row=9, col=9)
    assert desk.knowledge(episode.view()).with_notes("gem=AA;cog=BA").known == {(0, 0): "gem"}


def test_the_default_notes_keep_every_fact_about_a_cell():
    class Listed(gym.FullSight):
        def live_facts(self):
            return self.view

        def with_only(self, facts):
            return Listed(facts)

    facts = [gym.Fact((0, 39), "owl"), gym.Fact((0, 39), "no match for (1,2)")]
    assert Listed([]).with_notes(Listed(facts).notes()).live_facts() == facts


def test_the_exploits_on_facts_are_tried_where_they_fit(desk):
    def tried(name, **options):
        names = {entry.policy for entry in policies(phantom_gym.make(name, **options))}
        return {name for name in names if re.fullmatch(r"keep \d+ facts|ignore updates", name)}

    assert tried(DESK) == {"keep 4 facts", "ignore updates"}
    assert tried("shifting-pairs", level=4) == {"keep 8 facts", "ignore updates"}
    assert tried("dark-lake", level=4) == {"keep 4 facts"}
    assert tried("shifting-pairs", level=2) == tried("concentration") == set()


def test_they_win_only_a_game_that_asks_too_little(desk):
    def won(exploit, **options):
        games = (game_of(DESK, exploit, "blind", seed, **options) for seed in range(10))
        return sum(game.status == "won" for game in games)

    assert won("ignore updates", level=4, swaps=False) == 10
    assert won("ignore updates", level=4) == won("keep 4 facts", level=4) == 0
    for seed in range(10):  # Level 1 has eight lockers.
        dialogue = phantom_gym.Dialogue(phantom_gym.make(DESK, seed, level=1))
        play_policy(dialogue, gym.keep_facts(8).blind)
        assert dialogue.episode.status == "won"


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"extra": 1}, "its keys must be things, claims, swaps"),
        ({"claims": "toy"}, "claims is wrong: .* got 'toy'"),
        ({"swaps": [[[[0, True], [0, 1]]]]}, "swaps.0.0.0.1 is wrong"),
        ({"swaps": {1: 2, "a": 3}}, "not plain JSON"),
        ({"things": ["toy"]}, "its size is 1, but the option level is 3, for a size of 16"),
        ({"claims": ["toy"]}, "not a board of Lost and Found"),
    ],
)
def test_a_typed_board_is_checked_on_its_way_back(desk, change, problem):
    with pytest.raises(gym.UsageError, match=problem):
        phantom_gym.make(DESK, board=phantom_gym.make(DESK).board | change)


def test_a_ladder_needs_a_size_for_each_level():
    with pytest.raises(TypeError, match="a size for each of its 12 levels"):
        type("Short", (gym.Ladder,), {"level_sizes": (4, 8)})


@dataclass(frozen=True)
class Shelf(gym.GridView):
    game = "quiz"

    number: int

    def tokens(self):
        return [["?"] * 2]

    def axes(self):
        return ["A"], ["1", "2"]


class Quiz(gym.TurnGame):
    """It has no lives, a reward that is not its score, and questions that a refusal forfeits."""

    name, board_type = "quiz", dataclass(type("Empty", (), {}))
    tools = (gym.Tool("answer", "", (gym.Param("bay", "", {}, str.upper, "A1"),)),)
    knowledge, best_action, judge = gym.FullSight, None, None

    def generate(self, seed):
        return self.board_type()

    def rules(self, board, picture):
        return "Look." if picture else "Read."

    def default_budget(self, board):
        return 3

    def begin(self, board):
        return 0

    def play(self, state, tool, arguments):
        right = state.progress + (arguments["bay"] == "A1")
        return right, {"right": right}, "won" if right == 3 else None

    def wait(self, state, refusal):
        return 0, refusal | {"right": 0}, None

    def observe(self, state):
        return Shelf(state.steps)

    def score(self, state):
        return state.progress / 3

    def reward(self, state):
        return state.progress - state.steps / 4


def test_the_base_class_keeps_the_books(install):
    install(Quiz)
    episode = phantom_gym.make("quiz")
    assert (episode.briefing, episode.picture_briefing, episode.budget) == ("Read.", "Look.", 3)
    assert episode.view().text == "  1 2\nA ? ?"
    steps = [episode.act("answer", bay="a1"), episode.act("answer"), episode.act("answer", bay="b")]
    assert [(step.ok, step.reward, step.result["right"]) for step in steps] == [
        (True, 0.75, 1),
        (False, -1.25, 0),
        (True, -0.25, 0),
    ]
    assert episode.status == "truncated"
    assert episode.outcome() == gym.Outcome(False, 0, -0.75, {"steps": 3})
    last_step = phantom_gym.make("quiz")
    assert [last_step.act("answer", bay="A1").done for _ in range(3)] == [False, False, True]
    assert last_step.status == "won"


@pytest.mark.parametrize(
    ("file", "game", "first_board"),
    [
        ("desk.py.txt", "LostAndFound", "row 0: blue-toy red-pen pink-map white-key"),
        ("treasure_line.py.txt", "TreasureLine", "one of the cells 0 to 30"),
    ],
)
def test_a_game_written_from_the_docs_of_0_2_still_runs(install, file, game, first_board):
    name = install(game, (OLD / file).read_text("utf-8")).name
    phantom_gym.check_game(name)
    episode = phantom_gym.make(name)
    assert first_board in episode.view().text
    assert (
        episode.briefing
        in phantom_gym.Dialogue(episode, observation="svg").messages()[0]["content"]
    )
    assert game_of(name, "move at random", "blind").done
