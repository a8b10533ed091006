"""Plays a ladder's turn from the text of its prompt, with no episode and no view."""

import json
import re

from phantom_gym.games.fading_signals.judge import SignalKnowledge, best_action
from phantom_gym.games.fading_signals.rules import SignalsView

CELL = r"\((\d+),(\d+)\)"


def cell(*numbers):
    return tuple(map(int, numbers))


def listed_notes(scenario, notes, side, faded):
    """The format that a position's prompt states."""
    groups = (group.split("=") for group in notes.split(";") if group)
    return {cell(*at.split(",")): content for content, cells in groups for at in cells.split()}


def reply_from_text(scenario, messages, read_notes):
    briefing, text = messages[0]["content"], messages[-1]["content"]
    notes, board = re.search("<notes>(.*)</notes>(.*)", text, re.DOTALL).groups()

    def noted(side=None, faded=None):
        return read_notes(scenario, notes, side, faded)

    play = {"shifting-pairs": _flip, "dark-lake": _walk, "fading-signals": _reveal}[scenario]
    tool, arguments = play(briefing, board, noted)
    return json.dumps({"tool": tool, "arguments": arguments})


def _flip(briefing, board, noted):
    pictures = noted()
    for a, b, c, d in re.findall(f"{CELL}<->{CELL}", board):
        one, other = cell(a, b), cell(c, d)
        pictures[one], pictures[other] = pictures.get(other), pictures.get(one)
    tiles = {
        cell(row, col): token
        for row, line in re.findall(r"row (\d+): (.*)", board)
        for col, token in re.findall(r"(\d+)=(\S+)", line)
    }
    pictures |= {at: token for at, token in tiles.items() if token.isalpha()}
    *up, wanted = re.search(rf"Face up: {CELL} (\w+)", board).groups()
    others = [at for at, token in tiles.items() if token != "-" and at != cell(*up)]
    ((row, col),) = [at for at in others if pictures.get(at) == wanted]
    return "flip", {"row": row, "col": col}


def _walk(briefing, board, noted):
    side = int(re.search(r"lake of (\d+)", briefing)[1])
    listed = re.findall(r"^ *(\d+) .* \| (.*)", board, re.MULTILINE)
    holes = {cell(row, col) for row, cols in listed for col in re.findall(r"\d+", cols)}
    holes |= noted(side).keys()
    start, target = (cell(*at) for at in re.findall(CELL, board))
    ways, queue = {start: ""}, [start]
    for row, col in queue:
        steps = (row - 1, col), (row + 1, col), (row, col - 1), (row, col + 1)
        for letter, ahead in zip("UDLR", steps, strict=True):
            if min(ahead) >= 0 and max(ahead) < side and ahead not in holes and ahead not in ways:
                ways[ahead] = ways[row, col] + letter
                queue.append(ahead)
    return "walk", {"moves": ways[target]}


def _reveal(briefing, board, noted):
    """The game's own solver does the reasoning, on a board that is rebuilt from the text."""
    rows = [re.sub(r"c\d+:", "", line).split() for line in re.findall(r"(?m)^r\d+ (.*)", board)]
    side, tokens = len(rows), [token for row in rows for token in row]
    faded = [divmod(at, side) for at, token in enumerate(tokens) if token == "."]
    held = {row * side + col: signal for (row, col), signal in noted(side, faded).items()}
    opened = sum(1 << at for at, token in enumerate(tokens) if token != "?")
    shown = {at: token for at, token in enumerate(tokens) if token.isdigit()}
    hazards = int(re.search(r"Hazards: (\d+)", board)[1])
    return best_action(SignalKnowledge(SignalsView(side, hazards, opened, shown, 0, 0, 1), held))
