"""The names that another package needs to add a game. They are kept from release to release."""

from phantom_gym.core.chance import pick, sample
from phantom_gym.core.controls import Button, Composer, Controls, Explanation, Legend, Mode, Told
from phantom_gym.core.drawing import Circle, Drawing, Label, Line, Polygon, Rect, draw_board
from phantom_gym.core.errors import Refusal, Unreadable, UsageError
from phantom_gym.core.exploits import IGNORE_UPDATES, Exploit, Seat, keep_facts
from phantom_gym.core.facts import Fact
from phantom_gym.core.game import Ending, Game
from phantom_gym.core.knowledge import FactStore, FullSight, Knowledge
from phantom_gym.core.levels import Ladder, LadderOptions
from phantom_gym.core.options import Options, option
from phantom_gym.core.replies.form import Reading, ReplyForm
from phantom_gym.core.replies.text_calls import ToolCallForm
from phantom_gym.core.results import Judgement, Outcome, Step
from phantom_gym.core.scenario import Scenario
from phantom_gym.core.tools import Action, Param, Tool, choice, integer
from phantom_gym.core.turn_game import TurnGame, TurnState
from phantom_gym.core.view import GridView, Tile, View

__all__ = [
    "IGNORE_UPDATES",
    "Action",
    "Button",
    "Circle",
    "Composer",
    "Controls",
    "Drawing",
    "Ending",
    "Explanation",
    "Exploit",
    "Fact",
    "FactStore",
    "FullSight",
    "Game",
    "GridView",
    "Judgement",
    "Knowledge",
    "Label",
    "Ladder",
    "LadderOptions",
    "Legend",
    "Line",
    "Mode",
    "Options",
    "Outcome",
    "Param",
    "Polygon",
    "Reading",
    "Rect",
    "Refusal",
    "ReplyForm",
    "Scenario",
    "Seat",
    "Step",
    "Tile",
    "Told",
    "Tool",
    "ToolCallForm",
    "TurnGame",
    "TurnState",
    "Unreadable",
    "UsageError",
    "View",
    "choice",
    "draw_board",
    "integer",
    "keep_facts",
    "option",
    "pick",
    "sample",
]
