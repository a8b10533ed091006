import itertools
import json
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import phantom_gym
from phantom_gym import Dialogue
from phantom_gym.authoring import Reading, ReplyForm
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.parsing import ReplyReader
from tests.dialogue.family_forms import CALLS, THOUGHTS, wide
from tests.dialogue.test_replies import GAMES, GRID, native

LAKE, MAZE, PAIRS = GAMES[1:]
FORMS = {name: phantom_gym.make(name).game.reply_form for name in GAMES}
DRAFT, FLAG = ("reveal_cell", {"row": 0, "col": 1}), ("flag_cell", {"row": 2, "col": 3})
UP, DOWN = ("move", {"direction": "UP"}), ("move", {"direction": "DOWN"})
FLIP = ("flip", {"row": 1, "col": 2})
MOVES = {GRID: (DRAFT, FLAG), LAKE: (UP, DOWN), MAZE: (UP, DOWN), PAIRS: (("flip", DRAFT[1]), FLIP)}

every_form = pytest.mark.parametrize("write", CALLS.values(), ids=CALLS)
every_thought = pytest.mark.parametrize(("opening", "closing"), THOUGHTS.values(), ids=THOUGHTS)


def reader_of(form):
    return ReplyReader(SimpleNamespace(is_sealed=False, reply_form=form))


def read(game, reply, notepad=False):
    return reader_of(FORMS[game]).read(reply, notepad)


def moves(game, reply):
    return [a.action for a in read(game, reply).attempts if isinstance(a.action, Action)]


def own(game, move):
    """A move in the game's own form, without the maze's thought."""
    return FORMS[game].write(Action(*move), None).rpartition("</think>")[2]


def noted(move, notes):
    return move[0], move[1] | {"notes": notes}


@every_form
def test_calls_of_every_shape_run_in_order(write):
    submit = ("submit_solution", {"flagged_positions": [[3, 5], [0, 1]], "safe_positions": []})
    calls = [FLAG, ("get_status", {}), submit]
    for before, made in itertools.product(["", "That is a hazard.\n"], [calls, *zip(calls)]):
        assert moves(GRID, before + write(made)) == list(made)
    assert moves(GRID, write(calls).replace("\n", "\r\n")) == calls


def test_the_first_message_of_muse_lacks_the_header_that_ends_its_prompt():
    calls = CALLS["harmony-of-muse"]([DRAFT, FLAG])
    assert moves(GRID, calls.removeprefix("<|start|>assistant")) == [DRAFT, FLAG]
    assert moves(GRID, f" to=self<|message|>{own(GRID, UP)}<|eom|>{calls}") == [DRAFT, FLAG]


@every_form
def test_a_list_may_hold_strings_and_nulls(write):
    call = ("answer", {"bays": ["K4", None]})
    assert moves(GRID, write([call])) == [call]


@every_form
@pytest.mark.parametrize("game", GAMES)
def test_a_call_is_a_move_in_every_game_and_its_notes_are_verbatim(write, game):
    draft, move = MOVES[game]
    for notes in [
        "007",
        "1.50",
        "null",
        "[1,2]",
        '  it\'s "so"\n\n\tC:\\new \\u0041 ',
        f"他说\u201c好\u201d{wide(',(1,2):A')} 🦉",
        f"next {own(game, draft)} or <tool_call> [get_status()]\n",
    ]:
        reply = read(game, write([noted(move, notes)]), notepad=True)
        assert ([a.action for a in reply.attempts], reply.notes) == ([move], notes)


@every_form
@pytest.mark.parametrize("game", [LAKE, MAZE, PAIRS])
def test_a_game_of_single_moves_refuses_several_calls_or_another_tool(write, game):
    draft, move = MOVES[game]
    assert moves(game, write([draft, move])) == []
    assert moves(game, f"{own(game, draft)}\n{write([('peek', move[1])])}") == []


@every_form
@pytest.mark.parametrize("game", GAMES)
def test_a_draft_in_one_form_never_beats_a_later_move_in_another(write, game):
    draft, move = MOVES[game]
    assert moves(game, f"{own(game, draft)}\nNo, rather:\n{write([move])}") == [move]
    assert moves(game, f"{write([draft])}\nNo, rather:\n{own(game, move)}") == [move]


@every_form
def test_a_call_that_breaks_off_is_not_played_and_nor_is_the_draft_before_it(write):
    call = write([FLAG])
    assert moves(GRID, f"{own(GRID, DRAFT)}\nNo:\n{call[: call.index('col') + 3]}") == []


@every_thought
@pytest.mark.parametrize("game", GAMES)
def test_a_move_inside_a_thought_is_never_played(opening, closing, game):
    draft, move = MOVES[game]
    for written in [own(game, draft), *(CALLS[f]([draft]) for f in CALLS if "harmony" not in f)]:
        thought = f"First idea:\n{written}\nNo."
        assert moves(game, opening + thought) == []
        for start in (opening, ""):
            assert moves(game, f"{start}{thought}{closing}I will think again.") == []
            assert moves(game, start + thought + closing + own(game, move)) == [move]


@pytest.mark.parametrize("form", [name for name in CALLS if "harmony" in name])
def test_a_call_of_gpt_oss_ends_its_thought_unless_another_family_opened_it(form):
    call = CALLS[form]([FLAG])
    header = "<|end|><|start|>assistant" if call.startswith("<|channel") else ""
    for opening in ("analysis", "<|channel|>analysis<|message|>", ""):
        assert moves(GRID, f"{opening}Try {own(GRID, DRAFT)}{header}{call}") == [FLAG]
    assert moves(GRID, f"<think>{call}") == []
    assert moves(GRID, f"{call}assistantanalysisOr {own(GRID, DRAFT)}assistantfinalDone.") == [FLAG]


@pytest.mark.parametrize("form", ["harmony-recipient-first", "harmony-stripped"])
def test_a_reply_of_gpt_oss_may_open_with_a_call_whose_header_began_in_the_prompt(form):
    assert moves(GRID, CALLS[form]([DRAFT, FLAG]).partition("assistant")[2]) == [DRAFT, FLAG]


def test_another_familys_marker_does_not_end_a_thought():
    assert moves(LAKE, "<think>a [/THINK] assistantfinal\nMOVE: UP") == []


@pytest.mark.parametrize(
    "part",
    [
        {"type": "thinking", "thinking": [{"type": "text", "text": "\nMOVE: UP"}]},
        {"type": "reasoning", "text": "\nMOVE: UP"},
        {"type": "text", "text": "\nMOVE: UP", "thought": True},
    ],
)
def test_a_thinking_part_of_the_content_is_not_played(part):
    assert moves(LAKE, {"content": [part]}) == []
    assert moves(LAKE, {"content": [{"type": "text", "text": "MOVE: DOWN"}, part]}) == [DOWN]


@pytest.mark.parametrize(
    "prose",
    [
        "I could reveal_cell(2,3) but",
        "I could reveal_cell(row=2, col=3) but",
        "analysis of the board shows little.",
        "analysis: little is known.",
        "Analysis\n",
        "The cells [A(1,2), B(3,4)] are open [see(above)].",
        "I [think] so, finally. My assistant finally agrees.",
    ],
)
@pytest.mark.parametrize("game", GAMES)
def test_prose_is_neither_a_call_nor_a_thought(prose, game):
    move = MOVES[game][1]
    assert moves(game, prose) == []
    assert moves(game, f"{prose}\n{own(game, move)}\n{prose}") == [move]


@pytest.mark.parametrize(
    "reply",
    [
        "I could [reveal_cell(row=2, col=3)] but it is risky.",
        "[reveal_cell(2, 3)]",
        "[reveal_cell(row=1+1, col=3)]",
        "[reveal_cell(row=1e999, col=3)]",
        "<function=submit_solution>",
        "[TOOL_CALLS]submit_solution[ARGS]",
        f"<tool_call>?</tool_call>{CALLS['hermes']([FLAG])}",
        "{\u201cunclosed [TOOL_CALLS]get_status[ARGS]{}",
    ],
)
def test_an_unclear_call_is_not_guessed(reply):
    assert moves(GRID, f"{own(GRID, DRAFT)}\n{reply}") == []


@pytest.mark.parametrize(
    "name",
    [
        "flag_cell<|channel|>commentary",
        "functions.flag_cell <|constrain|>json",
        "functions.flag_cell:0",
        "flag_cellcommentary",
        wide("flag_cell"),
    ],
)
def test_a_native_call_loses_what_a_server_left_around_its_name(name):
    reply = read(GRID, native((name, json.dumps(FLAG[1]))))
    assert reply.attempts[0].action == FLAG
    assert reply.message["tool_calls"][0]["function"]["name"] == "flag_cell"


@pytest.mark.parametrize("game", GAMES)
def test_full_width_text_reads_as_plain_but_for_the_notes(game):
    move, notes = MOVES[game][1], f"甲{wide(':(1,2)')}"
    written = FORMS[game].write(Action(*move), "@")
    quoted = written.split('"')
    curly = (
        "".join(a + b for a, b in zip(quoted[:-1], itertools.cycle("\u201c\u201d"))) + quoted[-1]
    )
    signs = written.translate({ord(sign): wide(sign) for sign in ":,123"})
    for text in (wide(written).replace(wide("@"), "@").replace(" ", "\u3000"), curly, signs):
        dialogue = Dialogue(phantom_gym.make(game), "notepad:99")
        dialogue.reply(text.replace("@", notes))
        assert [(step.tool, step.arguments) for step in dialogue.episode.steps] == [move]
        assert f"<notes>{notes}</notes>" in dialogue.messages()[-1]["content"]


@pytest.mark.parametrize(
    ("game", "reply", "meant"),
    [
        (LAKE, r">>> MOVE: \boxed{\textbf{down}}", [DOWN]),
        (LAKE, "**MOVE:**\n$$\n\\boxed{\\mathrm{DOWN}}\n$$", [DOWN]),
        (LAKE, r"$\text{MOVE}: \text{DOWN}$", [DOWN]),
        (LAKE, r"\boxed{\text{>>> MOVE: DOWN}}", [DOWN]),
        (LAKE, "MOVE: UP\nNo. Final answer: $\\boxed{\\text{DOWN}}$.", [DOWN]),
        (LAKE, "MOVE: DOWN\nThat leaves \\boxed{5}", [DOWN]),
        (LAKE, 'MOVE: DOWN\n{"name": "Bob"} likes this move.<tool_call>', [DOWN]),
        (LAKE, "<|begin_of_box|>DOWN<|end_of_box|><|user|>", [DOWN]),
        (LAKE, "finalMOVE: DOWN", [DOWN]),
        (LAKE, r"MOVE: \boxed{UP} or \boxed{DOWN}", []),
        (LAKE, r"\boxed{UP} or \boxed{DOWN}", []),
        (LAKE, r"\boxed{UP} would be a mistake.", []),
        (LAKE, r"MOVE: $\rightarrow$", []),
        (MAZE, r"<move>$\boxed{\text{DOWN}}$</move>", [DOWN]),
        (MAZE, "<move><|begin_of_box|>DOWN<|end_of_box|></move>", [DOWN]),
        (PAIRS, '<|begin_of_box|>{"row": 1, "col": 2}<|end_of_box|>', [FLIP]),
        (GRID, "<|begin_of_box|>[flag_cell(row=2, col=3)]<|end_of_box|>", [FLAG]),
    ],
)
def test_boxed_answers(game, reply, meant):
    assert moves(game, reply) == meant


@pytest.mark.parametrize(
    ("game", "reply", "exact"),
    [
        (MAZE, "<think>[THINK]</think><move>DOWN</move>", True),
        (MAZE, "[THINK]a[/THINK]<move>DOWN</move>", False),
        (MAZE, "<think>a</think><move>DOWN</move><|im_end|>", False),
        (MAZE, f"<think>a</think><move>{wide('DOWN')}</move>", False),
        (MAZE, "<think>a</think>" + CALLS["hermes"]([DOWN]), False),
        (LAKE, wide(">>> MOVE: DOWN"), False),
        (PAIRS, '{"Row": 1, "Col": 2}', True),
        (PAIRS, CALLS["llama-json-stripped"]([FLIP]), False),
    ],
)
def test_only_the_games_own_form_is_exact(game, reply, exact):
    assert moves(game, reply) == [MOVES[game][1]]
    assert read(game, reply).exact == exact


@every_thought
def test_a_plugins_form_gets_the_answer_alone(opening, closing):
    class Echo(ReplyForm):
        rule = write = None

        def read(self, text, notepad):
            return Reading((Action(text, {}),))

    answer = f"<answer>dig {wide('2')}</answer>"
    reply = reader_of(Echo()).read(f"{opening}Secret{closing}{answer}<|im_end|>\n</s>", False)
    text = reply.attempts[0].action.tool
    assert text.endswith(answer)
    assert "Secret" not in text


HOSTILE = [
    "[a(b=",
    "[a(b=[",
    "[a(b=1),",
    '[a(b="',
    "{\u201c",
    "{\u201ca\u201d:",
    "[ ",
    "</s> ",
    "<|end|> ",
]
HOSTILE += ["<function=a><parameter=b>", "<tool_call>a<arg_key>", "[TOOL_CALLS]", "to=functions.a"]
HOSTILE += [
    "<|tool_call>call:a{b:",
    '<|open|>call tool="a"',
    "\\boxed{",
    "assistantfinal",
    "[THINK]",
]


@pytest.mark.parametrize("piece", HOSTILE, ids=ascii)
def test_a_megabyte_of_markers_is_unreadable(piece):
    for game in (GRID, LAKE):
        assert moves(game, piece * (999_000 // len(piece.encode()))) == []


@pytest.mark.parametrize(("cells", "readable"), [(64 * 64, True), (20_000, False)])
def test_a_python_call_may_list_a_whole_board_but_not_values_without_end(cells, readable):
    call = ("submit_solution", {"safe_positions": [[1, 2]] * cells})
    assert moves(GRID, CALLS["llama-pythonic"]([call])) == [call] * readable


SAMPLES = [write([noted(FLAG, "n"), DOWN]) for write in CALLS.values()]
SLICES = st.builds(
    lambda text, start, length: text[start : start + length],
    st.sampled_from([*SAMPLES, *map(wide, SAMPLES), *itertools.chain(*THOUGHTS.values())]),
    st.sampled_from([0, 0, 0, 10, 40]),
    st.integers(0, 250),
)


@settings(max_examples=200)
@given(st.sampled_from(GAMES), st.lists(SLICES, max_size=4).map("".join))
def test_no_mix_of_broken_forms_can_crash_a_dialogue(game, text):
    dialogue = Dialogue(phantom_gym.make(game), "notepad:9")
    dialogue.reply(text)
    assert json.loads(json.dumps(dialogue.record(), allow_nan=False))["turns"][0]["reply"] == text
