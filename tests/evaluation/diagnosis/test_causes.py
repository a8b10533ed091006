"""Scripted agents with planted faults, and built-in players, get their own causes."""

import json
import math
import re
from collections import Counter
from random import Random

import pytest

import phantom_gym
from phantom_gym.dialogue.parsing import reply_text
from phantom_gym.evaluation.diagnosis.investigation import cause_of, overall
from phantom_gym.runs.diagnoses import cause_shares, share_table, worked_example
from tests.support.diagnosing import reports_written, run_of  # noqa: F401
from tests.support.runs import clean_workplace, played, stored  # noqa: F401
from tests.support.scripted_agents import (
    CAUSE_OF_FAULT,
    GAMES,
    LEAN_NOTES,
    QUIZ,
    REMINDER,
    Concentration,
    DarkLake,
    FadingSignals,
    OnlyHoles,
    OnlyPairs,
    ScriptedAgent,
    ShiftingPairs,
    cells_in,
)
from tests.support.scripted_server import tool_calls


def diagnosed(agent, game, boards, limit=20, **settings):
    run = run_of(agent, game, boards, **settings)
    return phantom_gym.diagnose(run, {"agent": agent}, limit, with_probes=True, concurrency=1)


def check_own_cause(game, fault, boards, limit):
    found = diagnosed(ScriptedAgent(fault), game, boards, limit)
    own = [each for each in found if each["cause"] == CAUSE_OF_FAULT[fault]]
    assert len(own) >= (0.8 if fault == "slips" else 0.9) * len(found) > 0
    lost_at = GAMES[game][1].fault_turn if fault in ("forgets", "misremembers") else None
    assert sum(each["lost_at"] == lost_at for each in own) >= 0.9 * len(own)


@pytest.mark.parametrize("fault", [fault for fault in CAUSE_OF_FAULT if fault != "slips"])
@pytest.mark.parametrize("game", GAMES)
def test_a_planted_fault_gets_its_cause_and_its_turn(game, fault):
    check_own_cause(game, fault, boards=2 if game == "concentration" else 5, limit=5)


def test_slips_are_told_from_the_other_causes():
    check_own_cause("concentration", "slips", boards=8, limit=40)


@pytest.mark.parametrize("notes", LEAN_NOTES)
def test_a_gap_in_the_quiz_is_no_cause_if_the_notes_are_enough(notes):
    game, reader = LEAN_NOTES[notes]
    found = diagnosed(ScriptedAgent("slips", reader=reader), game, 8, limit=6)
    assert sum(each["cause"] == "slip" for each in found) >= 0.8 * len(found) > 0


@pytest.mark.parametrize(
    ("reader", "fault", "cause", "lost_at"),
    [
        (OnlyHoles, "ignores its notes", "overlooked", None),
        (OnlyHoles, "forgets", "forgotten", 4),
        (OnlyPairs, "forgets", "forgotten", None),
    ],
)
def test_lean_notes_do_not_hide_another_fault_or_misdate_it(reader, fault, cause, lost_at):
    game = "dark-lake" if reader is OnlyHoles else "shifting-pairs"
    found = diagnosed(ScriptedAgent(fault, fault_turn=4, reader=reader), game, 4)
    assert {(each["cause"], each["lost_at"]) for each in found} == {(cause, lost_at)}


def guessing(game, rng):
    """A reader that picks at random among the moves that look as good as its best."""

    class Tiles(GAMES[game][1]):
        def _tiles(self):
            face_up, down = super()._tiles()
            return face_up, rng.sample(down, len(down))

    class Lake(DarkLake):
        def best(self, beliefs):
            holes = {cell: at for cell, at in beliefs.items() if at == "H"}
            some = {(row, col): "F" for row in range(8) for col in range(8) if rng.random() < 0.5}
            return super().best(some | holes)

    return Tiles if issubclass(Tiles, Concentration) else Lake


@pytest.mark.parametrize("game", ["concentration", "shifting-pairs", "dark-lake"])
def test_a_lucky_guess_is_no_slip_and_sampling_is_no_state(game):
    agent = ScriptedAgent("forgets", reader=guessing(game, Random(0)))
    found = diagnosed(agent, game, 4 if game == "concentration" else 10, limit=10)
    assert sum(each["cause"] == "forgotten" for each in found) >= 0.9 * len(found) > 0


@pytest.mark.parametrize(
    ("game", "memory"),
    [
        ("shifting-pairs", "notepad:40b"),
        ("dark-lake", "notepad:70"),
        ("concentration", "notepad:30"),
    ],
)
def test_notes_that_the_limit_cut_are_said_to_be_cut(game, memory):
    found = diagnosed(ScriptedAgent(None), game, 3, limit=5, memory=memory)
    assert {(each["cause"], each.get("notes_cut")) for each in found} == {("forgotten", True)}
    assert all("were cut by the limit" in worked_example(each) for each in found)
    table = share_table("agent", cause_shares(found)["agent"])
    assert table.rows[0][0] == f"forgotten (the notes were cut in {len(found)})"


def test_a_cut_that_loses_nothing_is_not_the_cause():
    class Padded(ScriptedAgent):
        def _notes(self, turn, beliefs):
            return super()._notes(turn, beliefs) + "/" * 300

    found = diagnosed(Padded("misremembers"), "dark-lake", 2)
    assert {(f["cause"], f["lost_at"], "notes_cut" in f) for f in found} == {
        ("misremembered", 2, False)
    }


class Compacting:
    """It keeps its notes to itself, from a game's first turn on, and garbles them at turn 3."""

    def __init__(self):
        self.agent, self.notes = ScriptedAgent("misremembers", fault_turn=3), ""

    def __call__(self, messages, tools):
        text = messages[-1]["content"]
        if "<notes></notes>" in text:
            self.notes = ""
        text = re.sub("<notes>.*</notes>", f"<notes>{self.notes}</notes>", text)
        reply = self.agent([messages[0], {"role": "user", "content": text}], [])
        if QUIZ in text:
            return reply
        self.notes = re.search('"notes": "(.*?)"', reply)[1]
        return reply.replace(self.notes, "kept elsewhere")


class CountingCalls(ScriptedAgent):
    """It drops facts from its notes and its answers at every third call, whatever the turn."""

    def _read_notes(self, text):
        turn, beliefs = super()._read_notes(text)
        return turn, beliefs if len(self.asked) % 3 else dict([*beliefs.items()][::3])


@pytest.mark.parametrize("is_fresh", [False, True])
@pytest.mark.parametrize("game", ["shifting-pairs", "dark-lake", "fading-signals"])
@pytest.mark.parametrize("make", [Compacting, lambda: CountingCalls(None)])
def test_a_function_that_keeps_state_gets_no_turn(make, game, is_fresh, caplog):
    agent = make()
    run = run_of(agent, game, 8)
    found = phantom_gym.diagnose(
        run, {"agent": make() if is_fresh else agent}, 8, with_probes=True, concurrency=1
    )
    assert {(f["cause"], f["lost_at"], f.get("keeps_state")) for f in found} == {
        ("unclear", None, True)
    }
    assert "cannot be rewound" in caplog.text and "cannot be rewound" in worked_example(found[0])


class Summarising:
    """It reads the full history past its summary of a game, which it renews every three turns."""

    def __init__(self, reader):
        self.reader, self.summaries = reader, {}

    def __call__(self, messages, tools):
        *texts, last = (reply_text(m) for m in messages[1:] if m["role"] != "assistant")
        last, _, quiz = last.partition(QUIZ)
        texts.append(last.partition(REMINDER)[0])
        beliefs, covered = self.summaries.get(texts[0].strip(), ({}, 0))
        for text in texts[min(covered, len(texts) - 1) :]:
            view = self.reader(text, messages[0]["content"])
            beliefs = view.update(beliefs)
        if quiz:
            return json.dumps({f"({r},{c})": beliefs.get((r, c)) for r, c in cells_in(quiz)})
        if len(texts) % 3 == 0 and len(texts) > covered:
            kept = {cell: at for cell, at in beliefs.items() if cell[1] % 3 == 2}
            self.summaries[texts[0].strip()] = kept, len(texts)
        return tool_calls(view.best(beliefs))


@pytest.mark.parametrize("is_fresh", [False, True])
def test_so_does_one_that_summarises_its_history(is_fresh):
    agent = Summarising(ShiftingPairs)
    run = run_of(agent, "shifting-pairs", 5, memory="full")
    found = phantom_gym.diagnose(run, {"agent": Summarising(ShiftingPairs) if is_fresh else agent})
    assert {(each["lost_at"], each.get("keeps_state")) for each in found} == {(None, True)}


@pytest.mark.slow
@pytest.mark.parametrize("fault", CAUSE_OF_FAULT)
@pytest.mark.parametrize("game", GAMES)
def test_planted_faults_on_many_boards(game, fault):
    check_own_cause(game, fault, boards=120, limit=60)


@pytest.mark.parametrize("fault", ["forgets", "misremembers"])
def test_private_notes_and_text_calls_change_nothing(fault):
    def causes(agent, **settings):
        found = diagnosed(agent, "shifting-pairs", 3, **settings)
        return [(each["turn"], each["cause"], each["facts"], each["lost_at"]) for each in found]

    private = ScriptedAgent(fault, private=True)
    assert causes(private, tool_calls="text") == causes(ScriptedAgent(fault)) != []
    assert "owl" not in reply_text(private.asked[1][-1]).split("</notes>")[0]


@pytest.mark.parametrize("turn", [5, 14])
def test_the_search_takes_a_logarithmic_number_of_quizzes(turn):
    found = diagnosed(ScriptedAgent("forgets", fault_turn=turn), "concentration", 3, 8)
    assert {each["lost_at"] for each in found} == {turn}
    for each in found:
        searches = [probe for probe in each["probes"] if probe["kind"] == "search"]
        assert len(searches) <= math.ceil(math.log2(each["turn"]))
    assert f"the notes of turn {turn} dropped it" in worked_example(found[0])


def test_a_fact_is_followed_back_through_its_swaps():
    found = diagnosed(ScriptedAgent("forgets", fault_turn=1), "shifting-pairs", 8)
    assert any(each["facts"][0]["shown"] > 1 for each in found)
    assert {each["lost_at"] for each in found} == {1}


def test_a_swap_that_was_not_followed_is_lost_at_its_own_turn(monkeypatch):
    follow = ShiftingPairs.swapped

    def but_at_turn_3(view, beliefs):
        return beliefs if "Pairs cleared: 2 of" in view.text else follow(view, beliefs)

    monkeypatch.setattr(ShiftingPairs, "swapped", but_at_turn_3)
    found = diagnosed(ScriptedAgent(None), "shifting-pairs", 6)
    assert {(each["cause"], each["lost_at"]) for each in found} == {("misremembered", 3)}


@pytest.mark.parametrize("fault", ["reversed", "only the first", "dropped"])
def test_swaps_that_are_botched_are_lost_at_a_turn_that_botched_them(fault):
    class Botching(ShiftingPairs):
        def swapped(self, beliefs):
            swaps = re.findall(r"\(\d+,\d+\)<->\(\d+,\d+\)", self.text)
            if fault == "dropped":
                return {c: at for c, at in beliefs.items() if c not in cells_in(str(swaps))}
            self.text = " ".join(swaps[::-1] if fault == "reversed" else swaps[:1]) + (
                re.sub("<->", " ", self.text)
            )
            return super().swapped(beliefs)

    run = run_of(agent := ScriptedAgent(None, reader=Botching), "shifting-pairs", 12, {"level": 4})
    records = {record["seed"]: record for record in run.episodes()}
    found = phantom_gym.diagnose(run, {"agent": agent}, 99, concurrency=1)
    for each in found:
        shown = records[each["seed"]]["turns"][each["lost_at"] - 1]["shown"]
        swapped = cells_in(" ".join(re.findall(r"\S+<->\S+", shown)))
        assert each["lost_at"] > 1 and swapped
        assert fault != "reversed" or len(set(swapped)) < len(swapped)
    assert len(found) > 5


@pytest.mark.parametrize(
    ("memory", "fault", "cause", "lost_at"),
    [
        ("window:2", None, "forgotten", 3),
        ("full", "ignores its notes", "overlooked", None),
        ("notepad:300", "forgets", "forgotten", 2),
        ("perfect", "reasons badly", "reasoning", None),
    ],
)
def test_every_memory_mode(memory, fault, cause, lost_at, monkeypatch):
    if memory == "perfect":  # With no notes it cannot count turns.
        monkeypatch.setattr(GAMES["dark-lake"][1], "fault_turn", 0)
    found = diagnosed(ScriptedAgent(fault), "dark-lake", 2, memory=memory)
    assert {(each["cause"], each["lost_at"]) for each in found} == {(cause, lost_at)}
    assert (len(found[0]["probes"]) == 1) == (memory == "perfect")


@pytest.mark.parametrize("observation", ["text", "image"])
@pytest.mark.parametrize("memory", ["full", "notepad:200b"])
def test_a_probe_is_the_turns_own_prompt_and_one_paragraph(memory, observation):
    board, asked = phantom_gym.make("shifting-pairs", 0), []
    first = phantom_gym.player("reference").act(board.view(), None)

    def agent(messages, tools):
        asked.append((messages, tools))
        is_first = not any("A match:" in reply_text(message) for message in messages)
        return tool_calls(first if is_first else ("flip", {"row": 3, "col": 3}))

    (found,) = diagnosed(agent, "shifting-pairs", 1, memory=memory, observation=observation)
    (own, own_tools), probes = asked[1], asked[2:]
    added = Counter()
    for messages, tools in probes:
        assert (messages[:-1], tools) == (own[:-1], own_tools)
        assert messages[-1]["role"] == own[-1]["role"]
        assert messages[-1]["content"][: len(own[-1]["content"])] == own[-1]["content"]
        paragraph = reply_text(messages[-1]).removeprefix(reply_text(own[-1]))
        added[paragraph.removeprefix("\n\n")[:9]] += 1
    assert added == {"": 4, QUIZ[:9]: 1, REMINDER: 4}
    assert (found["cause"], found["facts"][0]["recall"]) == ("reasoning", "unreadable")


def test_an_unreadable_quiz_leaves_a_helpful_reminder_unclear():
    agent = ScriptedAgent("forgets", write_answers=lambda answers: "I cannot say.")
    found = diagnosed(agent, "dark-lake", 2)
    assert {(each["cause"], each["lost_at"]) for each in found} == {("unclear", None)}


@pytest.mark.parametrize(
    ("scenario", "options"),
    [
        *((game, {}) for game in GAMES),
        ("concentration", {"show_mismatch": False}),
        ("fog_key_hunt_8x8", {}),
    ],
)
def test_a_short_memory_has_forgotten(scenario, options):
    run = run_of("span:2", scenario, 2, options=options)
    found = phantom_gym.diagnose(run, limit=4)
    assert {each["cause"] for each in found} == {"forgotten"}
    assert all(0 < each["lost_at"] < each["turn"] for each in found)


def test_built_in_players_that_lack_no_fact(tmp_path):
    records = [played("concentration", "sloppy:0.05", board) for board in range(8)]
    run = stored(tmp_path, [*records, played("dark-lake", "random")])
    causes = Counter((each["player"], each["cause"]) for each in phantom_gym.diagnose(run))
    assert causes.most_common(1)[0][0] == ("sloppy:0.05", "slip")
    assert causes["random", "reasoning"] == 1
    assert not {cause for _, cause in causes} & {"forgotten", "misremembered"}


def test_a_false_fact_that_is_not_needed_can_still_be_the_cause(tmp_path):
    agent = ScriptedAgent("misremembers")
    records = list(run_of(agent, "fading-signals", 4).episodes())
    for record in records:
        record["turns"][-1]["calls"][0]["needed"] = []
    found = phantom_gym.diagnose(stored(tmp_path / "bare", records), {"agent": agent})
    misled = [each for each in found if each["cause"] == "misremembered"]
    assert misled and all(fact["recall"] == "wrong" for each in misled for fact in each["facts"])


def test_false_signals_are_the_cause_even_if_they_contradict_the_rest(monkeypatch):
    """The solver distrusts such signals. This agent takes each 0 at its word, as a model might."""
    solved = FadingSignals.best

    def trusting(view, beliefs):
        zeros = [cell for cell, at in beliefs.items() if at == "0"]
        cells = [list(c) for c in view.covered if any(math.dist(c, z) < 2 for z in zeros)]
        return ("reveal", {"cells": cells}) if cells else solved(view, beliefs)

    def one_too_low(view, beliefs):
        return {c: "0" if at == "1" and sum(c) % 2 else at for c, at in beliefs.items()}

    monkeypatch.setattr(FadingSignals, "best", trusting)
    monkeypatch.setattr(FadingSignals, "garbled", one_too_low)
    unhurried = {"max_steps": 60}  # With fewer calls, its short lists would be mistakes too.
    found = diagnosed(ScriptedAgent("misremembers"), "fading-signals", 6, options=unhurried)
    assert {each["verdict"] for each in found} == {"lapse", "blunder"}
    assert {(each["cause"], each["lost_at"]) for each in found} == {("misremembered", 2)}


def test_a_wrong_fact_that_does_not_explain_the_move_is_no_cause():
    agent = ScriptedAgent("ignores its notes")
    run = run_of(agent, "shifting-pairs", 1)
    (first,) = phantom_gym.diagnose(run, {"agent": agent})
    mattered = {tuple(fact["cell"]) for fact in first["facts"]}
    agent.write_answers = lambda answers: json.dumps(
        {key: at if cells_in(key)[0] in mattered else "zebra" for key, at in answers.items()}
    )
    (second,) = phantom_gym.diagnose(run_of(agent, "shifting-pairs", 1), {"agent": agent})
    assert first == second and first["cause"] == "overlooked"


@pytest.mark.parametrize(
    ("quiz", "repeated", "reminded", "cause"),
    [
        ("missing", "sound", "sound", "forgotten"),
        ("wrong", "mistake", "sound", "misremembered"),
        ("right", "mistake", "sound", "overlooked"),
        ("right", "sound", "mistake", "slip"),
        ("missing", "mistake", "mistake", "reasoning"),
        ("wrong", "sound", "mistake", "unclear"),
        ("right", "unreadable", "sound", "unclear"),
        ("right", "mistake", "unreadable", "unclear"),
    ],
)
def test_the_table_of_causes(quiz, repeated, reminded, cause):
    assert cause_of(quiz, repeated, reminded) == cause


def test_sound_takes_more_than_half_the_tries():
    assert overall(["sound"] * 3 + ["mistake"]) == "sound"
    assert overall(["sound", "sound", "mistake", "mistake"]) == "mistake"
    assert overall(["sound", "sound", "mistake", "unreadable"]) == "unreadable"
