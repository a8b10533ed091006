"""Memory modes: how much of the past a model gets with each prompt."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from phantom_gym.core.errors import MAX_TEXT_BYTES, UsageError, quote

_CUT = "\nYour notes were cut to"
_PATH = re.compile(r"([^\W\d][\w.]*):[^\W\d][\w.]*")
_MODE = re.compile(r"([a-z-]+)(?:\s*:\s*([0-9]{1,7})\s*([a-z]*))?")


@dataclass(frozen=True)
class Memory:
    """What a prompt holds beside the briefing, the last reply's results and the current view.

    A new mode is a subclass that is listed in `MODES`.
    """

    size: int = 0

    mode: ClassVar[str]
    """How it is written, with `{}` for any size."""
    size_name: ClassVar[str] = "N"
    unit: ClassVar[str] = ""
    least_size: ClassVar[int] = 0
    explanation: ClassVar[str] = ""
    """What the model is told about its memory, with `{}` for the size."""
    notepad: ClassVar[bool] = False
    """Whether the model writes notes, which come back in its next prompt."""
    recalls: ClassVar[bool] = False
    """Whether the view has everything that was shown so far drawn onto it."""

    def __str__(self) -> str:
        return self.mode.format(self.size)

    @property
    def turns_kept(self) -> int | None:
        """How many earlier turns stay in the prompt. None is all of them."""
        return None if isinstance(self, Full) else self.size if isinstance(self, Window) else 0

    @property
    def holds_everything(self) -> bool:
        """Whether each prompt still holds all that the player has been shown."""
        return self.recalls or self.turns_kept is None

    def size_of(self, notes: str) -> int:
        """How long the notes are, in the unit of this mode's limit."""
        return len(notes)

    def kept_notes(self, written: str) -> str | None:
        """What fits of the notes that the model wrote. None in a mode without notes."""
        return written[: self.size] if self.notepad else None

    def notes_block(self, written: str) -> str:
        """The notes as they stand in the next prompt."""
        if (kept := self.kept_notes(written)) is None:
            return ""
        warning = f"{_CUT} {self.size} {self.unit}." if len(kept) < len(written) else ""
        return f"Your notes:\n<notes>{kept}</notes>{warning}"


class Full(Memory):
    mode = "full"


class Window(Memory):
    mode, size_name, unit = "window:{}", "K", "turns"
    explanation = "You see only your last {} turns. Earlier ones are dropped."


class Notepad(Memory):
    mode, unit, least_size, notepad = "notepad:{}", "characters", 1, True
    explanation = (
        "You will not see earlier turns. Each turn you get the board, the results of your "
        "last reply, and the notes that you wrote in it. New notes replace the old ones, "
        "so write down all that you still need, in at most {} characters."
    )


class ByteNotepad(Notepad):
    """A notepad whose limit no choice of alphabet can stretch."""

    mode, unit = "notepad:{}b", "bytes"
    explanation = Notepad.explanation.replace(
        "characters.", "bytes. In UTF-8, an ASCII character takes 1 byte and others 2 to 4."
    )

    def size_of(self, notes: str) -> int:
        return len(notes.encode(errors="replace"))

    def kept_notes(self, written: str) -> str:
        # A lone surrogate becomes "?", as in any prompt. A character that the cut splits is lost.
        return written.encode(errors="replace")[: self.size].decode(errors="ignore")


class Perfect(Memory):
    mode, recalls = "perfect", True
    explanation = (
        "You will not see earlier turns, and need not: everything that you have been "
        "shown so far stays drawn on the board, even what the rules say is hidden again."
    )


class Own(Memory):
    mode = "own"
    explanation = "Each message is sent only once, these rules too. Keep what you will need."


class System(Memory):
    """A memory system gives each prompt its past. `evaluation/memories.py` runs it."""

    explanation = "Earlier turns reach you only through your memory, which stands before each turn."


class Summarised(System):
    mode, unit, least_size = "summary:{}", "tokens", 100

    def request(self, rules: str, earlier: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
        """The prompt that asks for a summary of these messages, in a run and in a position."""
        task = (
            f"Do not play now. Summarise the turns above in at most {self.size // 2} tokens. Your "
            "summary will take their place, so keep all that the rules may still call for."
        )
        turns = ("You replied: " * (m["role"] == "assistant") + m["content"] for m in earlier)
        user = "\n\n".join([*turns, task])
        return [{"role": "system", "content": rules}, {"role": "user", "content": user}]

    @staticmethod
    def message(summary: str) -> dict[str, Any]:
        """The summary as it stands in the history."""
        return {"role": "user", "content": f"Your summary of the earlier turns:\n{summary}"}


class Searched(System):
    mode, size_name, unit, least_size = "search:{}", "K", "lines", 1


@dataclass(frozen=True)
class Imported(System):
    """A user's own system. Reading its name imports nothing."""

    name: str = ""

    def __str__(self) -> str:
        return self.name


MODES = (Full, Perfect, Window, Notepad, ByteNotepad, Summarised, Searched, Own)


def follower_memory(game: Any) -> str:
    """The game's default mode, as it suits a player that follows every view and reads no prompt."""
    return "own" if isinstance(read_memory(game.default_memory), System) else game.default_memory


def token_count(text: str) -> float:
    """A token is four bytes of UTF-8 here, so that no size depends on a tokenizer."""
    return len(text.encode(errors="replace")) / 4


def notes_were_cut(turns: Sequence[Mapping[str, Any]]) -> list[bool]:
    """For each turn of a record, whether the next prompt said that its notes had been cut."""
    later = [*(turn.get("shown", "") for turn in turns[1:]), ""]
    pairs = zip(turns, later, strict=False)
    return [f"<notes>{turn.get('notes')}</notes>{_CUT}" in shown for turn, shown in pairs]


def memory_choices(with_ranges: bool = False) -> str:
    """The modes in words, for help texts and errors."""

    def named(kind: type[Memory]) -> str:
        sizes = f" ({kind.size_name} {kind.unit}, from {kind.least_size} to {MAX_TEXT_BYTES})"
        return kind.mode.format(kind.size_name) + (sizes if with_ranges and kind.unit else "")

    return f"{', '.join(map(named, MODES))} or module:Name"


def read_memory(text: object) -> Memory:
    """The mode that a text such as `full` or `window:3` names."""
    if found := _MODE.fullmatch(str(text).strip().lower()):
        name, digits, suffix = found.groups()
        mode, size = f"{name}:{{}}{suffix}" if digits else name, int(digits or 0)
        for kind in MODES:
            if kind.mode == mode and kind.least_size <= size <= MAX_TEXT_BYTES:
                return kind(size)
    path = _PATH.fullmatch(str(text).strip())
    if path and all(path[1].lower() != kind.mode.partition(":")[0] for kind in MODES):
        return Imported(name=path[0])
    raise UsageError(f"memory must be {memory_choices(with_ranges=True)}; got {quote(text)}.")
