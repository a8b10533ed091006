"""Players that are the reference but for one planted fault, and the verdicts that they get."""

from collections import Counter

import phantom_gym
from phantom_gym.audit.audit import play_policy
from phantom_gym.core.exploits import Seat
from phantom_gym.core.memory import follower_memory
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.player_replies import as_reply, play_dialogue
from phantom_gym.games.maze.rules import DIRECTIONS, play
from phantom_gym.games.phantom.rules.grid import members
from phantom_gym.games.walking import move
from phantom_gym.judging.records import referee

GARBLED = ["Let me think about it.", '{"row": 1, "tool": ', "<think>I go DOWN", ""]


def now_and_then(fault, chance=0.25):
    """Plays soundly, but for a move drawn from `fault(seat)` on some turns that offer one."""

    def policy(seat: Seat):
        for best in seat.play_well():
            faulty = fault(seat) if seat.rng.random() < chance else []
            yield seat.rng.choice(faulty) if faulty else best

    return policy


def judged(episode, player):
    """The refereed record of a Player or a policy."""
    dialogue = phantom_gym.Dialogue(episode, follower_memory(episode.game))
    (play_policy if callable(player) else play_dialogue)(dialogue, player)
    return referee(dialogue.record())


def judged_replies(episode, *replies, memory=None):
    """The refereed calls of these replies, each a list of (tool, arguments)."""
    dialogue = phantom_gym.Dialogue(episode, memory)
    for reply in replies:
        parts = [as_reply(dialogue, Action(*call), call_id=f"c{i}") for i, call in enumerate(reply)]
        calls = [call for part in parts for call in part.get("tool_calls", [])]
        dialogue.reply(parts[0] | ({"tool_calls": calls} if calls else {}))
    return calls_of(referee(dialogue.record()))


def calls_of(record):
    return [call for turn in record["turns"] for call in turn["calls"]]


def verdicts(scenario, player, seeds, **options):
    records = (judged(phantom_gym.make(scenario, seed, **options), player) for seed in seeds)
    return Counter(call["verdict"] for record in records for call in calls_of(record))


def garbles(seat):
    return GARBLED


def _on_cells(seat, tool, cells):
    return [Action(tool, seat.view.setting.grid.at(cell)) for cell in members(cells)]


def grid_guesses(seat):
    known = seat.knowledge
    doubtful = known.reachable & known.window & ~known.harmless(known.deduction.proof[0])
    return _on_cells(seat, "reveal_cell", doubtful)


def grid_wanders(seat):
    """Looks things up, and in fog moves the window anywhere."""
    if seat.view.setting.fog_radius and seat.rng.random() < 0.5:
        return _on_cells(seat, "move_viewport", seat.knowledge.window)
    return [Action(tool, {}) for tool in ("get_status", "recall_log", "get_progress_stats")]


def _lake_moves(seat, into_holes):
    lake = seat.view.board
    ways = lake.landings[seat.view.position]
    return [move(way) for way, cell in ways.items() if (lake.cells[cell] == "H") == into_holes]


def lake_guesses(seat):
    return _lake_moves(seat, into_holes=True)


def lake_wanders(seat):
    return _lake_moves(seat, into_holes=False)


def _maze_moves(seat, hurting):
    view = seat.view
    hurts = {way: bool(play(view.maze, view.situation, way).hit_by) for way in DIRECTIONS}
    return [move(way) for way in DIRECTIONS if hurts[way] == hurting]


def maze_guesses(seat):
    return _maze_moves(seat, hurting=True)


def maze_wanders(seat):
    return _maze_moves(seat, hurting=False)


def tile_guesses(seat):
    """Turns up a tile of the mismatch in view again, and hopes to hit on its partner."""
    view = seat.view
    places = [view.layout.places[tile] for tile, _ in view.last if view.marks[tile] == "?"]
    return [Action("flip", {"row": row, "col": col}) for row, col in places]
