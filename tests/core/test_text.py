import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from phantom_gym.core.text import (
    csv_cell,
    file_name,
    file_names,
    markdown_table,
    one_line,
    terminal_text,
)

SYNTAX = st.lists(st.sampled_from([*"|`*_[]()<>&\\#~!a :/\n", "&lt;", "<b>", "http://x.y"]))


@given(SYNTAX.map("".join) | st.text())
def test_a_markdown_cell_renders_as_its_text(text):
    source = markdown_table(["a", "b"], [[text, "end"]])
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(source)
    *_, cell, last = [token for token in tokens if token.type == "inline"]
    assert {child.type for child in cell.children} <= {"text"}
    assert "".join(child.content for child in cell.children) == one_line(text)
    assert last.content == "end"


def test_escape_codes_are_spelled_out():
    assert terminal_text("a\x1b[2J\rb\u202e\ud800\r\n") == "a\\x1b[2J\\rb\\u202e\\ud800\n"


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1"])
def test_a_csv_cell_is_no_formula(text):
    assert csv_cell(text) == "'" + text


def test_numbers_stay_numbers_in_csv():
    assert csv_cell(-1.5) == -1.5


@given(st.text() | st.sampled_from(["..", "../x", "CON", "nul.txt", "-rf"]))
def test_a_file_name_stays_in_its_folder(text):
    name = file_name(text)
    assert re.fullmatch(r"\w[\w.-]*", name, re.ASCII)
    assert name.lower().split(".")[0] not in ("con", "nul")


def test_file_names_never_collide():
    names = file_names(["a/b", "a_b", "A:B"])
    assert names["a/b"] == "a_b"
    assert len({name.lower() for name in names.values()}) == 3
