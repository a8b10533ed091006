"""Chat agents that read only their prompt, each with one planted fault. They are not models.

An agent keeps what it believes of each cell in its notes, and plays well on that but for its fault.
"""

import json
import re
import threading
import zlib
from collections import Counter
from random import Random

from phantom_gym.dialogue.parsing import reply_text
from phantom_gym.games.dark_lake.judge import cheapest_walk
from phantom_gym.games.dark_lake.rules import Crossing, DarkView
from phantom_gym.games.fading_signals.judge import SignalKnowledge, best_action
from phantom_gym.games.fading_signals.rules import SignalsView
from phantom_gym.games.phantom.rules.grid import mask_of, members
from tests.support.scripted_server import tool_calls

QUIZ, REMINDER = "Do not move yet.", "Reminder:"
CELL = r"\((\d+),(\d+)\)"
CAUSE_OF_FAULT = {
    "forgets": "forgotten",
    "misremembers": "misremembered",
    "ignores its notes": "overlooked",
    "slips": "slip",
    "reasons badly": "reasoning",
}

_SIGNS = "abcdefghijklmnopqrstuvwxyz0123456789FH,/;"
_TO_CODE = str.maketrans(_SIGNS, _SIGNS[7:] + _SIGNS[:7])
_FROM_CODE = str.maketrans(_SIGNS[7:] + _SIGNS[:7], _SIGNS)


def cells_in(text):
    return [(int(row), int(col)) for row, col in re.findall(CELL, text)]


def _contents(pattern, text):
    return {(int(row), int(col)): content for row, col, content in re.findall(pattern, text)}


class Concentration:
    """One view, read from its text. `board` holds the tokens."""

    fault_turn = 9
    told = staticmethod(lambda content: content)

    def __init__(self, text, briefing):
        self.text = text
        self.board = {
            (int(row), col): token
            for row, tokens in re.findall(r"^ *(\d+) ([-?*. ]+)$", text, re.MULTILINE)
            for col, token in enumerate(tokens.split())
        }

    def update(self, beliefs):
        shown = _contents(rf"{CELL} (?!and\b|do\b)([a-z]+)", self.text)
        return {cell: at for cell, at in (beliefs | shown).items() if self.board[cell] != "-"}

    def _tiles(self):
        face_up = next(iter(cells_in(re.search("Face up:.*", self.text)[0])), None)
        down = [c for c, token in self.board.items() if token not in ".-" and c != face_up]
        return face_up, down

    def best(self, beliefs):
        face_up, down = self._tiles()
        counts = Counter(beliefs.values())
        wanted = [beliefs[face_up]] if face_up else [at for at in counts if counts[at] > 1]
        known = [cell for cell in down if beliefs.get(cell) in wanted]
        return self._flip((known or [cell for cell in down if cell not in beliefs] or down)[0])

    def bad(self, beliefs):
        """It passes over the partner that it knows."""
        face_up, down = self._tiles()
        others = [cell for cell in down if face_up and beliefs.get(cell) != beliefs[face_up]]
        knows = face_up and len(others) < len(down)
        return self._flip(others[0]) if knows and others else self.best(beliefs)

    def random(self, rng):
        return self._flip(rng.choice(self._tiles()[1]))

    def garbled(self, beliefs):
        pictures = list(beliefs.values())
        return dict(zip(beliefs, pictures[1:] + pictures[:1], strict=True))

    def _flip(self, cell):
        return "flip", {"row": cell[0], "col": cell[1]}


class ShiftingPairs(Concentration):
    fault_turn = 2

    def __init__(self, text, briefing):
        self.text = text
        self.board = {
            (int(row), int(col)): token
            for row, tokens in re.findall(r"^row (\d+): (.*)", text, re.MULTILINE)
            for col, token in re.findall(r"(\d+)=(\S+)", tokens)
        }

    def update(self, beliefs):
        beliefs = self.swapped(beliefs)
        shown = {cell: token for cell, token in self.board.items() if token.isalpha()}
        return {cell: at for cell, at in (beliefs | shown).items() if self.board[cell] != "-"}

    def swapped(self, beliefs):
        for couple in re.findall(r"\(\d+,\d+\)<->\(\d+,\d+\)", self.text):
            one, other = cells_in(couple)
            beliefs = {{one: other, other: one}.get(cell, cell): at for cell, at in beliefs.items()}
        return beliefs


class DarkLake:
    fault_turn = 2
    told = staticmethod(lambda content: content)

    def __init__(self, text, briefing):
        self.text = text
        self.side = side = int(re.search(r"(\d+) x \d+ cells", briefing)[1])
        self.ends = cells_in(re.search("Start:.*", text)[0])
        crossing = Crossing(*(row * side + col for row, col in self.ends))
        self.view = DarkView(side, "?" * side**2, crossing, 0, 1, False, None)

    def update(self, beliefs):
        rows = re.findall(r"^ *(\d+) ([FH ]+) \|", self.text, re.MULTILINE)
        shown = {(int(r), col): at for r, line in rows for col, at in enumerate(line.split())}
        return beliefs | shown | dict.fromkeys(self.ends, "F")

    def best(self, beliefs):
        costs = {"F": 0, None: 1, "H": 99}
        return cheapest_walk(self.view, lambda cell: costs[beliefs.get(divmod(cell, self.side))])

    def bad(self, beliefs):
        """It takes a shortest way, whatever lies on it."""
        return self.best({})

    def random(self, rng):
        return cheapest_walk(self.view, lambda cell: rng.random())

    def garbled(self, beliefs):
        return {cell: "F" if sum(cell) % 2 else at for cell, at in beliefs.items()}


class FadingSignals:
    fault_turn = 2
    told = staticmethod(lambda content: content)

    def __init__(self, text, briefing):
        rows = re.findall(r"^r\d+ +(c0:.*)", text, re.MULTILINE)
        tokens = re.sub(r"c\d+:", "", " ".join(rows)).split()
        self.side = side = len(rows)
        self.covered = [divmod(cell, side) for cell, token in enumerate(tokens) if token == "?"]
        opened = sum(1 << cell for cell, token in enumerate(tokens) if token != "?")
        signals = {cell: token for cell, token in enumerate(tokens) if token.isdigit()}
        hazards = int(re.search(r"Hazards: (\d+)", text)[1])
        self.view = SignalsView(side, hazards, opened, signals, 0, 0, 1)

    def update(self, beliefs):
        return beliefs | {divmod(cell, self.side): at for cell, at in self.view.signals.items()}

    def best(self, beliefs):
        held = {row * self.side + col: at for (row, col), at in beliefs.items()}
        return best_action(SignalKnowledge(self.view, held))

    def bad(self, beliefs):
        """It takes the first covered cell for a safe one."""
        return "reveal", {"cells": [list(self.covered[0])]}

    def random(self, rng):
        return "reveal", {"cells": [list(rng.choice(self.covered))]}

    def garbled(self, beliefs):
        return {cell: str(max(0, int(at) - 1)) for cell, at in beliefs.items()}


class CodedPictures(Concentration):
    """It notes a checksum of each picture, which tells a pair but not the picture's name."""

    told = staticmethod(lambda content: None)

    def update(self, beliefs):
        return {cell: self.coded(at) for cell, at in super().update(beliefs).items()}

    def coded(self, at):
        return str(zlib.crc32(at.encode()) % 99991) if at.isalpha() else at

    def best(self, beliefs):
        return super().best({cell: self.coded(at) for cell, at in beliefs.items()})


class OnlyPairs(ShiftingPairs):
    """It notes which tiles pair up, by a number for each pair."""

    told = staticmethod(lambda content: None)

    def update(self, beliefs):
        if beliefs:
            return {c: at for c, at in self.swapped(beliefs).items() if self.board[c] != "-"}
        shown = super().update({})
        return {cell: str([*shown.values()].index(at)) for cell, at in shown.items()}

    def best(self, beliefs):
        """A reminder names pictures, so it then goes by the face-up tile's."""
        is_reminded = any(at.isalpha() for at in beliefs.values())
        return super().best(
            beliefs | super().update({}) if is_reminded else {self._tiles()[0]: ""} | beliefs
        )


class OnlyHoles(DarkLake):
    def update(self, beliefs):
        return {cell: at for cell, at in super().update(beliefs).items() if at == "H"}


class Bitmap(OnlyHoles):
    """It can walk by its map, but names no cell of it."""

    told = staticmethod(lambda content: None)


class ProvenHazards(FadingSignals):
    """It notes the proven hazards, as `x`, and drops each signal that they explain."""

    told = staticmethod(lambda content: None if content == "x" else content)

    def _solved(self, beliefs):
        held = {row * self.side + col: at for (row, col), at in beliefs.items()}
        known = SignalKnowledge(self.view, {c: at for c, at in held.items() if at != "x"})
        return known, known.deduction.given(0, mask_of(c for c, at in held.items() if at == "x"))

    def update(self, beliefs):
        known, deduction = self._solved(super().update(beliefs))
        hazards = deduction.proof[1]
        kept = {c: known.signals[c] for c, (near, _, _) in known.clues.items() if near & ~hazards}
        kept |= dict.fromkeys(members(hazards), "x")
        return {divmod(cell, self.side): at for cell, at in kept.items()}

    def best(self, beliefs):
        known, deduction = self._solved(beliefs)
        cells = [list(divmod(cell, self.side)) for cell in members(deduction.proof[0])]
        return ("reveal", {"cells": cells}) if cells else best_action(known)


LEAN_NOTES = {
    "a code for each picture": ("concentration", CodedPictures),
    "which tiles pair up": ("shifting-pairs", OnlyPairs),
    "only the holes": ("dark-lake", OnlyHoles),
    "a bitmap": ("dark-lake", Bitmap),
    "proven hazards": ("fading-signals", ProvenHazards),
}
"""Notes that hold only what play needs, each with its game and its reader."""

GAMES = {
    "concentration": ("Concentration", Concentration),
    "shifting-pairs": ("Shifting Pairs", ShiftingPairs),
    "dark-lake": ("frozen lake", DarkLake),
    "fading-signals": ("Fading Signals", FadingSignals),
}


class ScriptedAgent:
    """A reply function. One that forgets or misremembers does so once, in one turn's notes."""

    def __init__(
        self, fault, *, fault_turn=None, reader=None, private=False, write_answers=json.dumps
    ):
        self.fault = fault
        self.reader = reader
        self.fault_turn = fault_turn
        self.private = private
        self.write_answers = write_answers
        self.asked = []
        self._times_asked = Counter()
        self._lock = threading.Lock()

    def __call__(self, messages, tools):
        briefing = messages[0]["content"]
        reader = self.reader or next(reader for name, reader in GAMES.values() if name in briefing)
        *texts, last = (reply_text(m) for m in messages[1:] if m["role"] != "assistant")
        with self._lock:
            self.asked.append(messages)
            self._times_asked[last] += 1
            rng = Random(f"{last}/{self._times_asked[last]}")
        last, _, quiz = last.partition(QUIZ)
        last, _, reminder = last.partition(REMINDER)
        turn, beliefs = self._read_notes(last)
        for text in (*texts, last):
            if "?" in text or "Start:" in text or "Face up:" in text:
                view = reader(re.sub("<notes>.*</notes>", "", text), briefing)
                beliefs = view.update(beliefs)
        if quiz:
            return self.write_answers(
                {f"({r},{c})": view.told(beliefs.get((r, c))) for r, c in cells_in(quiz)}
            )
        usable = view.update({}) if self.fault == "ignores its notes" else beliefs
        usable = usable | _contents(rf"{CELL}: (.*)", reminder)
        if self.fault == "slips" and rng.random() < 1 / 7:
            tool, arguments = view.random(rng)
        elif self.fault == "reasons badly" and turn > view.fault_turn:
            tool, arguments = view.bad(usable)
        else:
            tool, arguments = view.best(usable)
        if turn == (self.fault_turn or view.fault_turn):
            beliefs = self._damaged(beliefs, view)
        arguments = arguments | {"notes": self._notes(turn, beliefs)}
        if tools:
            return tool_calls((tool, arguments))
        is_bare = "Concentration" in briefing
        return json.dumps(arguments if is_bare else {"tool": tool, "arguments": arguments})

    def _damaged(self, beliefs, view):
        if self.fault == "forgets":
            return {cell: at for cell, at in beliefs.items() if cell[1] % 3 == 2}
        return view.garbled(beliefs) if self.fault == "misremembers" else beliefs

    def _notes(self, turn, beliefs):
        size = range(1 + max(map(max, beliefs), default=0))
        rows = (",".join(beliefs.get((row, col), "") for col in size).rstrip(",") for row in size)
        notes = f"{turn};{'/'.join(rows)}"
        return notes.translate(_TO_CODE)[::-1] if self.private else notes

    def _read_notes(self, text):
        """The turn that it is now, and what it believed. Without notes it cannot count turns."""
        found = re.search("<notes>(.+)</notes>", text)
        if not found:
            return 1, {}
        notes = found[1][::-1].translate(_FROM_CODE) if self.private else found[1]
        turn, _, rows = notes.partition(";")
        return int(turn) + 1, {
            (row, col): content
            for row, line in enumerate(rows.split("/"))
            for col, content in enumerate(line.split(","))
            if content
        }
