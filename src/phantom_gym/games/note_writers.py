"""Flawless players of the three ladders that read only their prompt, and differ only in code.

They show how much of a level is set by the way in which notes are written:

- `plain` names each thing and its place, as in `owl: (0,1) (2,3)`.
- `compact` gives a character to each tile or signal, and a hexadecimal digit to four cells.
- `dense` writes one number in base 94, and leaves out all that the next view will show.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from phantom_gym.core.tools import Action
from phantom_gym.games.fading_signals.judge import SignalKnowledge, best_action
from phantom_gym.games.fading_signals.rules import SignalsView
from phantom_gym.games.phantom.rules.grid import Grid, grid_of, mask_of, members

Place = tuple[int, int]
Digit = tuple[int, int]
"""A value, and the number of values that it could have had."""

_SYMBOLS = "".join(map(chr, range(33, 127)))
_PLACE = r"\((\d+),(\d+)\)"


class _Page(NamedTuple):
    """A prompt, in its parts."""

    rules: str
    notes: str
    board: str
    limit: int


def reply(code: str, messages: Sequence[Mapping[str, Any]], tools: Sequence[Any]) -> str:
    """The move for this prompt, with the notes for the next one."""
    rules, text = messages[0]["content"], messages[-1]["content"]
    limit = re.search(r"in at most (\d+) (?:bytes|characters)", rules)
    notes, _, board = text.partition("<notes>")[2].rpartition("</notes>")
    page = _Page(rules, notes, board or text, int(limit[1]) if limit else 0)
    play = _flip if "Face up:" in page.board else _walk if "Target:" in page.board else _reveal
    (tool, arguments), notes = play(page, code)
    return json.dumps({"tool": tool, "arguments": {**arguments, "notes": notes}})


def _flip(page: _Page, code: str) -> tuple[Action, str]:
    shown = {
        (int(row), int(col)): token
        for row, line in re.findall(r"row (\d+): (.*)", page.board)
        for col, token in re.findall(r"(\d+)=(\S+)", line)
        if token != "-"
    }
    *swapped, face_up = _places(page.board)
    names = shown if "?" not in shown.values() else _read_pairs(page, code, list(shown))
    if names is not shown:
        for one, other in zip(swapped[::2], swapped[1::2], strict=True):
            names[one], names[other] = names[other], names[one]
    # If it has no name for the tile, it guesses among the others that have none.
    others = [tile for tile in shown if tile != face_up]
    partner = next((tile for tile in others if names[tile] == names[face_up]), others[0])
    left = {tile: names[tile] for tile in others if tile != partner}
    flip = Action("flip", {"row": partner[0], "col": partner[1]})
    return flip, _write_pairs(left, code, page.limit)


def _write_pairs(names: Mapping[Place, str], code: str, limit: int) -> str:
    pairs: dict[str, list[Place]] = {}
    for tile, name in names.items():
        pairs.setdefault(name, []).append(tile)
    unknown = pairs.pop("", [])
    if code == "plain":
        return _fitted((f"{name}: {_listed(own)}" for name, own in pairs.items()), "\n", limit)
    if code == "compact":
        written = set(list(names)[:limit])
        whole = [name for name, own in pairs.items() if written.issuperset(own)]
        letters = dict(zip(whole, _SYMBOLS[1:], strict=False))
        return "".join(letters.get(name, _SYMBOLS[0]) for name in names.values())[:limit]
    couples = [*pairs.values(), *zip(unknown[::2], unknown[1::2], strict=False)]
    partners = {one: other for couple in couples for one, other in (couple, couple[::-1])}
    left, digits = list(names), []
    while left:
        partner = partners[left.pop(0)]
        digits.append((left.index(partner), len(left)))
        left.remove(partner)
    return _packed(digits, limit)


def _read_pairs(page: _Page, code: str, tiles: list[Place]) -> dict[Place, str]:
    """A name for each tile that only its partner shares, or "" if the notes leave it out."""
    names = dict.fromkeys(tiles, "")
    if code == "plain":
        lines = (line.split(":") for line in page.notes.splitlines())
        return names | {tile: name for name, places in lines for tile in _places(places)}
    if code == "compact":
        noted = zip(tiles, page.notes, strict=False)
        return names | {tile: letter for tile, letter in noted if letter != _SYMBOLS[0]}
    number = _Unpacked(page)
    while tiles and (place := number.take(len(tiles) - 1)) is not None:
        first = tiles.pop(0)
        names[first] = names[tiles.pop(place)] = str(first)
    return names


def _walk(page: _Page, code: str) -> tuple[Action, str]:
    side = _number(r"lake of (\d+)", page.rules)
    rows = re.findall(r"(?m)^ *\d+ ([FH ]+) \|", page.board)
    cells = "".join(rows).replace(" ", "").translate(str.maketrans("FH", "01"))
    notes = _write_map(cells, side, code, page.limit) if rows else page.notes
    start, target = _places(page.board)
    moves = _safest_way(cells or _read_map(page, side, code), side, start, target)
    return Action("walk", {"moves": moves}), notes


def _write_map(cells: str, side: int, code: str, limit: int) -> str:
    """`cells` has 1 for a hole and 0 for ice. What does not fit is left off its end."""
    holes = [cell for cell, mark in enumerate(cells) if mark == "1"]
    if code == "plain":
        listed = (_listed([divmod(cell, side)]) for cell in holes)
        return _fitted([*listed, "end"], " ", limit)
    if code == "compact":
        fours = (cells[at : at + 4].ljust(4, "0") for at in range(0, len(cells), 4))
        return "".join(f"{int(four, 2):x}" for four in fours)[:limit]
    radix, room = len(cells) + 1, len(_SYMBOLS) ** limit
    counts = accumulate(map(int, cells), initial=0)
    fitting = ((n, k) for n, k in enumerate(counts) if radix**2 * math.comb(n, k) <= room)
    size, count = max(fitting, default=(0, 0))
    rank = sum(math.comb(cell, place) for place, cell in enumerate(holes[:count], 1))
    return _packed([(size, radix), (count, radix), (rank, math.comb(size, count))], limit)


def _read_map(page: _Page, side: int, code: str) -> str:
    if code == "compact":
        return "".join(f"{int(digit, 16):04b}" for digit in page.notes)
    if code == "plain":
        holes = {row * side + col for row, col in _places(page.notes)}
        size = side**2 if page.notes.endswith("end") else max(holes, default=-1) + 1
    else:
        number, holes = _Unpacked(page), set()
        size, count = (number.take(side**2 + 1) or 0 for _ in range(2))
        rank = number.take(math.comb(size, count)) or 0
        for cell in reversed(range(size)):
            if len(holes) < count and rank >= (below := math.comb(cell, count - len(holes))):
                holes.add(cell)
                rank -= below
    return "".join("01"[cell in holes] for cell in range(size))


def _safest_way(cells: str, side: int, start: Place, target: Place) -> str:
    """The walk of at most 16 moves that crosses no hole, and the fewest cells past the map."""
    best = {start: (0, "")}
    front = best.copy()
    for _ in range(16):
        before, front = front, {}
        for (row, col), (risk, moves) in before.items():
            around = (row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1)
            for letter, ahead in zip("UDLR", around, strict=True):
                mark = cells[(at := ahead[0] * side + ahead[1]) : at + 1]
                is_open = min(ahead) >= 0 and max(ahead) < side and mark != "1"
                if is_open and (ahead not in best or risk + (not mark) < best[ahead][0]):
                    best[ahead] = front[ahead] = risk + (not mark), moves + letter
    return best[target][1]


def _reveal(page: _Page, code: str) -> tuple[Action, str]:
    """The game's own solver does the reasoning, on a board that is rebuilt from the text."""
    rows = re.findall(r"(?m)^r\d+ (.*)", page.board)
    tokens, side = re.sub(r"c\d+:", "", " ".join(rows)).split(), len(rows)
    grid, hazards = grid_of(side, side), _number(r"Hazards: (\d+)", page.board)
    covered, faded = (mask_of(c for c, at in enumerate(tokens) if at == mark) for mark in "?.")
    shown = {cell: token for cell, token in enumerate(tokens) if token.isdigit()}
    view = SignalsView(side, hazards, grid.all & ~covered, shown, 0, 0, 1)
    known = SignalKnowledge(view, _read_signals(page, code, grid, faded, covered))
    action = best_action(known)
    covered &= ~mask_of(row * side + col for row, col in action.arguments["cells"])
    if code == "plain":
        live = (
            f for f in known.live_facts() if grid.around[f.cell[0] * side + f.cell[1]] & covered
        )
        return action, _fitted((f"{_listed([f.cell])}={f.content}" for f in live), " ", page.limit)
    if code == "compact":
        cells = members(view.opened & grid.grow(covered))
        return action, "".join(known.signals.get(cell, "-") for cell in cells)[: page.limit]
    return action, _packed(_signal_digits(known, covered), page.limit)


def _signal_digits(known: SignalKnowledge, covered: int) -> Iterator[Digit]:
    """A bit for each cell that may be a proven hazard, then the signals that say more than that."""
    grid, opened = known.view.grid, known.view.opened
    proven = known.deduction.hazards & grid.grow(opened)
    yield from ((proven >> cell & 1, 2) for cell in members(covered & grid.grow(opened)))
    for cell in members(opened & grid.grow(covered & ~proven)):
        doubtful = (grid.around[cell] & covered & ~proven).bit_count()
        beyond = int(known.signals.get(cell, -1)) - (grid.around[cell] & proven).bit_count()
        yield (beyond + 1 if 0 <= beyond <= doubtful else 0), doubtful + 2  # 0 is "lost".


def _read_signals(page: _Page, code: str, grid: Grid, faded: int, covered: int) -> dict[int, str]:
    if code == "plain":
        noted = re.findall(rf"{_PLACE}=(\d)", page.notes)
        return {int(row) * grid.cols + int(col): signal for row, col, signal in noted}
    cells = members(faded & grid.grow(covered))
    if code == "compact":
        return {cell: at for cell, at in zip(cells, page.notes, strict=False) if at != "-"}
    number, signals = _Unpacked(page), {}
    proven = mask_of(cell for cell in members(covered & grid.grow(faded)) if number.take(2))
    for cell in cells:
        doubtful = (grid.around[cell] & covered & ~proven).bit_count()
        if digit := (number.take(doubtful + 2) if doubtful else 1):
            signals[cell] = str((grid.around[cell] & proven).bit_count() + digit - 1)
    return signals


def _packed(digits: Iterable[Digit], limit: int) -> str:
    """As many of the digits as fit, from the first, as one number."""
    number, scale, room, text = 0, 1, len(_SYMBOLS) ** limit, ""
    for value, radix in digits:
        if scale * radix > room:
            break
        number, scale = number + value * scale, scale * radix
    while number:
        number, symbol = divmod(number, len(_SYMBOLS))
        text = _SYMBOLS[symbol] + text
    return text


class _Unpacked:
    """Gives back what `_packed` wrote, to a reader that knows each digit's radix."""

    def __init__(self, page: _Page) -> None:
        self._number, self._room = 0, len(_SYMBOLS) ** page.limit
        for symbol in page.notes:
            self._number = self._number * len(_SYMBOLS) + _SYMBOLS.index(symbol)

    def take(self, radix: int) -> int | None:
        """The next digit, or None if it did not fit."""
        self._room //= radix
        self._number, value = divmod(self._number, radix)
        return value if self._room else None


def _fitted(parts: Iterable[str], between: str, limit: int) -> str:
    """As many whole parts as fit."""
    return (between.join(parts) + between)[: limit + 1].rpartition(between)[0]


def _listed(places: Iterable[Place]) -> str:
    return " ".join(f"({row},{col})" for row, col in places)


def _places(text: str) -> list[Place]:
    return [(int(row), int(col)) for row, col in re.findall(_PLACE, text)]


def _number(pattern: str, text: str) -> int:
    return int(re.findall(pattern, text)[0])
