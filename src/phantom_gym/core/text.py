"""Keeps text from users and models as text in tables, terminals and file names."""

import hashlib
import re
from collections.abc import Iterable, Sequence

from phantom_gym.core.drawing import HTML_ESCAPES

# Control codes but tab and line feed, marks that reorder a line, and lone surrogates.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore inside a word is no emphasis, so scenario ids stay readable.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|#~$]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
_NOT_IN_A_FILE_NAME = re.compile(r"[^A-Za-z0-9._-]|^[.-]|\.$")
_WINDOWS_DEVICE = re.compile(r"(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))", re.IGNORECASE)
_LONGEST_FILE_NAME = 100


def terminal_text(text: object) -> str:
    """Spells out escape codes. For Rich, also wrap it in `Text`, or print with `markup=False`."""
    lines = str(text).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], lines)


def one_line(text: object) -> str:
    """Like `terminal_text`, with each run of white space as one space."""
    return " ".join(terminal_text(text).split())


def markdown_cell(text: object) -> str:
    """Text for a Markdown table cell or heading."""
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", one_line(text)).translate(HTML_ESCAPES)


def markdown_table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A table with every cell escaped."""
    lines = [map(markdown_cell, header), ["---"] * len(header)]
    lines += [map(markdown_cell, row) for row in rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def csv_cell(value: object) -> object:
    """A value for `csv.writer` that no spreadsheet takes for a formula. Numbers stay numbers."""
    if not isinstance(value, str):
        return value
    text = terminal_text(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def file_name(text: str) -> str:
    """A name that stays inside its folder on every system. Two texts may give the same one."""
    name = _NOT_IN_A_FILE_NAME.sub("_", text[:_LONGEST_FILE_NAME]) or "_"
    return f"_{name}" if _WINDOWS_DEVICE.match(name) else name


def file_names(texts: Iterable[str]) -> dict[str, str]:
    """A file name for each text, all different, even where letter case is ignored."""
    names: dict[str, str] = {}
    taken: set[str] = set()
    for text in dict.fromkeys(texts):
        name = file_name(text)
        if name.lower() in taken:
            name += "-" + hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:8]
        taken.add(name.lower())
        names[text] = name
    return names
