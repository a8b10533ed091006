"""The flags that several commands share, and how their values are read."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from phantom_gym.core.errors import UsageError

MCP_PORT = 8004
RUN_HELP = "A run's folder, its episodes.jsonl, or the results that vf-eval saved."


def _with_sweeps(paths: list[Path]) -> list[Path]:
    """A folder that is no run but holds runs, as a sweep's does, stands for them all."""
    found = []
    for path in paths:
        inside = sorted(file.parent for file in path.glob("*/run.json"))
        found += [path] if (path / "run.json").exists() or not inside else inside
    return found


RunPath = Annotated[Path, Argument(help=RUN_HELP)]
RunPaths = Annotated[
    list[Path],
    Argument(
        callback=_with_sweeps,
        help="The runs' folders, a folder of runs, episodes.jsonl, or results that vf-eval saved.",
    ),
]
PlayerFilter = Annotated[
    str | None, Option("--model", "--player", "-m", help="Use only these players, comma-separated.")
]
ScenarioFilter = Annotated[str | None, Option(help="Use only these scenarios, comma-separated.")]
GameOptions = Annotated[
    list[str] | None,
    Option("-a", "--options", metavar="KEY=VALUE", help="Set game options, as key=value or JSON."),
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Do the work on the Dask cluster at this address.")
]
Port = Annotated[int, Option(min=0, max=65535, help="The port to listen on. 0 picks a free one.")]

_PAIR = re.compile(r"\s*([^\W\d][\w.-]*)\s*=\s*")
_END_OF_PAIR = re.compile(rf"\s*+(?:,(?={_PAIR.pattern})|,?\s*+\Z)")
_DECIMAL = re.compile(r"-?\.[0-9]+")
_WORDS = {"true": True, "false": False, "null": None}


def json_object(flag: str, text: str | Sequence[str] | None, example: str) -> dict[str, Any]:
    """Merges a flag's values, each a JSON object or `key=value,key=value`. The last one wins.

    The text is never echoed, as it may hold a key.
    """
    merged: dict[str, Any] = {}
    for each in [text] if isinstance(text, str) else text or ():
        try:
            merged |= _read_object(each)
        except (ValueError, RecursionError) as error:
            pairs = ",".join(f"{k}={json.dumps(v)}" for k, v in json.loads(example).items())
            raise UsageError(
                f"{flag} takes a JSON object, as in '{example}', or key=value pairs, which need "
                f"no quotes, as in {flag} {pairs} ({error})."
            ) from None
    return merged


def _read_object(text: str) -> dict[str, Any]:
    text = text.strip()
    if text.startswith("'") and text.endswith("'"):  # cmd.exe passes single quotes on.
        text = text[1:-1]
    if _PAIR.match(text):
        return dict(_pairs(text))
    if not text.startswith("{"):
        raise ValueError("this is neither of them")
    if ":" in text and '"' not in text:
        raise ValueError("its keys have no double quotes, which your shell may have removed")
    return dict(json.loads(text))


def _pairs(text: str) -> Iterator[tuple[str, Any]]:
    """A value is JSON if it reads as JSON, and else text, which runs to the next `,key=`."""
    while pair := _PAIR.match(text):
        key, text = pair[1], text[pair.end() :]
        try:
            value, length = json.JSONDecoder().raw_decode(text)
            end = _END_OF_PAIR.match(text, length)
        except ValueError:
            end = None
        if end is None:
            end = next(_END_OF_PAIR.finditer(text))
            word = text[: end.start()]
            if word.startswith(("[", "{", '"')):
                raise ValueError(
                    "a list, object or quoted text in it is not JSON; your shell may have removed "
                    "its double quotes"
                )
            value = float(word) if _DECIMAL.fullmatch(word) else _WORDS.get(word.lower(), word)
        yield key, value
        text = text[end.end() :]
