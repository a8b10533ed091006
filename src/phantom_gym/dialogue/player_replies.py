"""Lets a Player take part in a Dialogue, so that its record reads like a model's."""

import json

from phantom_gym.core.errors import Refusal
from phantom_gym.core.options import plain_value
from phantom_gym.core.players import Player, own_copy
from phantom_gym.core.tools import Action
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message


def as_reply(dialogue: Dialogue, action: Action, notes: str = "", call_id: str = "call") -> Message:
    """The assistant message that makes this call, in the form that the dialogue asks for."""
    game = dialogue.episode.game
    kept = notes if dialogue.memory.notepad else None
    tool = game.tools_by_name.get(action.tool)
    if tool is not None and not dialogue.native:
        try:
            clean = Action(tool.name, tool.read(action.arguments))
            return {"role": "assistant", "content": game.reply_form.write(clean, kept)}
        except Refusal:
            pass  # No text form says this. As a native call it is refused, just as in `play`.
    arguments = action.arguments if kept is None else {**action.arguments, "notes": kept}
    function = {"name": action.tool, "arguments": json.dumps(arguments, default=plain_value)}
    call = {"id": call_id, "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def play_dialogue(dialogue: Dialogue, player: Player) -> None:
    """Plays to the end. A Player keeps its own memory, whatever the dialogue's mode."""
    episode = dialogue.episode
    player.begin(episode.briefing, episode.tools)
    turn = 0
    while not dialogue.done:
        last = episode.last_step
        action = player.act(episode.view(), None if last is None else own_copy(last.result))
        if action is None:
            dialogue.stop("forfeit")
        else:
            dialogue.reply(as_reply(dialogue, Action(*action), call_id=f"call_{turn}"))
        turn += 1
