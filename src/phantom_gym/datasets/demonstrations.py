"""The reference player's games as chat transcripts, in which every move follows from its prompt."""

from functools import partial
from itertools import takewhile

from phantom_gym.core.errors import UsageError
from phantom_gym.core.knowledge import Knowledge
from phantom_gym.core.registry import make
from phantom_gym.datasets.following import Follower
from phantom_gym.dialogue.dialogue import Dialogue
from phantom_gym.dialogue.parsing import Message
from phantom_gym.dialogue.player_replies import as_reply

Transcript = list[Message]

_BOARDS_TRIED = 3


def demonstrate(dialogue: Dialogue) -> list[Transcript]:
    """Plays to the end. Gives one transcript with `full` memory, else one for each turn.

    Each move is chosen from what the prompt shows. Where that makes it worse than the move of a
    perfect memory, this raises UsageError: a model must learn neither to guess nor to know what
    it was not told.
    """
    try:
        return _play(dialogue)
    except _TooLittleMemory as problem:
        episode = dialogue.episode
        raise UsageError(
            f"{episode.game.scenario.id} cannot be demonstrated with memory {dialogue.memory}: on "
            f"the board of seed {episode.seed} the reference player {problem}. {_advice(dialogue)}"
        ) from None


class _TooLittleMemory(Exception):
    """The memory mode holds too little. The message says what the reference player does."""


def _play(dialogue: Dialogue) -> list[Transcript]:
    episode, memory = dialogue.episode, dialogue.memory
    game = episode.game
    follower = Follower(dialogue)
    everything = game.knowledge(follower.opening)
    transcripts: list[Transcript] = []
    notes = ""
    while not dialogue.done:
        for view, result in follower.news():
            everything = everything.after(view, result)
        shown = _shown(dialogue, everything, notes)
        action = game.best_action(shown)
        if shown is not everything and action != game.best_action(everything):
            verdict = game.judge(everything, action).verdict
            if verdict not in ("sound", "forced_guess"):
                raise _TooLittleMemory("needs what its prompt no longer shows")
        notes = shown.notes() if memory.notepad else ""
        if notes and memory.kept_notes(notes) != notes:
            size = memory.size_of(notes)
            raise _TooLittleMemory(f"writes notes of {size} {memory.unit}")
        # Nine letters and digits, which is all that some chat templates accept.
        reply = as_reply(dialogue, action, notes, call_id=f"call{episode.call_count:05}")
        if memory.turns_kept is None:
            transcripts.clear()
        transcripts.append([*dialogue.messages(), reply])
        dialogue.reply(reply)
    return transcripts


def _shown(dialogue: Dialogue, everything: Knowledge, notes: str) -> Knowledge:
    """What the next prompt tells."""
    if dialogue.memory.holds_everything:
        return everything
    # A window's transcript repeats earlier replies without the turns that came before them, so
    # there each move must follow from its own view.
    glance = dialogue.episode.game.knowledge(dialogue.episode.view())
    return glance.with_notes(notes) if dialogue.memory.notepad else glance


def _advice(dialogue: Dialogue) -> str:
    memories = "full or perfect, or a larger notepad"
    game = dialogue.episode.game
    lower_levels = range(1, game.options.level) if game.is_ladder else ()
    highest = max(takewhile(partial(_can_demonstrate, dialogue), lower_levels), default=None)
    if highest is None:
        return f"Choose the memory mode {memories}."
    return (
        f"Choose a lower level: with this memory, demonstrations stop at level {highest}. "
        f"Or choose the memory mode {memories}."
    )


def _can_demonstrate(dialogue: Dialogue, level: int) -> bool:
    episode = dialogue.episode
    try:
        for seed in range(_BOARDS_TRIED):
            other = make(episode.game.scenario, seed, **{**episode.options, "level": level})
            _play(Dialogue(other, str(dialogue.memory)))
    except _TooLittleMemory:
        return False
    return True
