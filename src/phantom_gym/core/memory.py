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
    size_name: ClassVar[str] = ""
    """The letter that stands for the size, as in `window:K`. Empty if the mode has no size."""
    suffix: ClassVar[str] = ""
    """What follows the size, as in `notepad:200b`."""
    unit: ClassVar[str] = ""
    least_size: ClassVar[int] = 0

    notepad: ClassVar[bool] = False
    """Whether the model writes notes, which come back in its next prompt."""
    recalls: ClassVar[bool] = False
    """Whether the view has everything that was shown so far drawn onto it."""

    needs_every_turn: ClassVar[bool] = False
    """Whether the player is its own memory, so that it must be shown even a turn with no choice."""

    def __str__(self) -> str:
        return f"{self.mode}:{self.size}{self.suffix}" if self.size_name else self.mode

    @property
    def turns_kept(self) -> int | None:
        """How many earlier turns stay in the prompt. None is all of them."""
        return 0

    @property
    def holds_everything(self) -> bool:
        """Whether each prompt still holds all that the player has been shown."""
        return self.recalls or self.turns_kept is None

    @property
    def explanation(self) -> str:
        """What the model is told about its memory."""
        return ""

    def size_of(self, notes: str) -> int:
        """How long the notes are, in the unit of this mode's limit."""
        return len(notes)

    def kept_notes(self, written: str) -> str | None:
        """What fits of the notes that the model wrote. None in a mode without notes."""
        return None

    def notes_block(self, written: str) -> str:
        """The notes as they stand in the next prompt."""
        return ""


class Full(Memory):
    mode = "full"

    @property
    def turns_kept(self) -> None:
        return None


class Window(Memory):
    mode, size_name, unit = "window", "K", "turns"

    @property
    def turns_kept(self) -> int:
        return self.size

    @property
    def explanation(self) -> str:
        return f"You see only your last {self.size} turns. Earlier ones are dropped."


class Notepad(Memory):
    mode, size_name, unit, least_size = "notepad", "N", "characters", 1
    notepad = needs_every_turn = True

    @property
    def explanation(self) -> str:
        return (
            "You will not see earlier turns. Each turn you get the board, the results of your "
            "last reply, and the notes that you wrote in it. New notes replace the old ones, "
            f"so write down all that you still need, in at most {self.size} {self.unit}."
        )

    def kept_notes(self, written: str) -> str:
        return written[: self.size]

    def notes_block(self, written: str) -> str:
        kept = self.kept_notes(written)
        was_cut = len(kept) < len(written)
        warning = f"{_CUT} {self.size} {self.unit}." if was_cut else ""
        return f"Your notes:\n<notes>{kept}</notes>{warning}"


class ByteNotepad(Notepad):
    """A notepad whose limit no choice of alphabet can stretch."""

    suffix, unit = "b", "bytes"

    @property
    def explanation(self) -> str:
        return f"{super().explanation} In UTF-8, an ASCII character takes 1 byte and others 2 to 4."

    def size_of(self, notes: str) -> int:
        return len(notes.encode(errors="replace"))

    def kept_notes(self, written: str) -> str:
        # A lone surrogate becomes "?", as in any prompt. A character that the cut splits is lost.
        return written.encode(errors="replace")[: self.size].decode(errors="ignore")


class Perfect(Memory):
    mode = "perfect"
    recalls = True

    @property
    def explanation(self) -> str:
        return (
            "You will not see earlier turns, and need not: everything that you have been "
            "shown so far stays drawn on the board, even what the rules say is hidden again."
        )


class Own(Memory):
    """The player keeps its own memory, and is sent only what is new."""

    mode = "own"
    needs_every_turn = True

    @property
    def explanation(self) -> str:
        return "Each message is sent only once, these rules too. Keep what you will need."


class System(Memory):
    """A memory system gives each prompt its past. `evaluation/memories.py` runs it."""

    @property
    def explanation(self) -> str:
        return "Earlier turns reach you only through your memory, which stands before each turn."


class Summarised(System):
    mode, size_name, unit, least_size = "summary", "N", "tokens", 100


class Searched(System):
    mode, size_name, unit, least_size = "search", "K", "lines", 1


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
        if not kind.size_name:
            return kind.mode
        sizes = f" ({kind.size_name} {kind.unit}, from {kind.least_size} to {MAX_TEXT_BYTES})"
        return f"{kind.mode}:{kind.size_name}{kind.suffix}{sizes if with_ranges else ''}"

    return f"{', '.join(map(named, MODES))} or module:Name"


def read_memory(text: object) -> Memory:
    """The mode that a text such as `full` or `window:3` names."""
    if found := _MODE.fullmatch(str(text).strip().lower()):
        name, size, suffix = found[1], int(found[2] or 0), found[3] or ""
        for kind in MODES:
            is_named = (kind.mode, bool(kind.size_name), kind.suffix) == (
                name,
                bool(found[2]),
                suffix,
            )
            if is_named and kind.least_size <= size <= MAX_TEXT_BYTES:
                return kind(size)
    path = _PATH.fullmatch(str(text).strip())
    if path and all(path[1].lower() != kind.mode for kind in MODES):
        return Imported(name=path[0])
    raise UsageError(f"memory must be {memory_choices(with_ranges=True)}; got {quote(text)}.")
