"""What the report, the GIFs and the plots draw alike: colours, and the marks on a board."""

from phantom_gym.core.drawing import Drawing, Rect
from phantom_gym.core.game import AnyGame
from phantom_gym.core.record import Call, Move
from phantom_gym.core.tools import Action
from phantom_gym.core.verdicts import COLOURS
from phantom_gym.core.view import View
from phantom_gym.judging.replay import Position

GOOD, BAD = COLOURS["sound"], COLOURS["blunder"]
PLAYED, BETTER = "#c026d3", "#16a34a"


def with_rings(drawing: Drawing, game: AnyGame, call: Call | Move | None, colour: str) -> Drawing:
    """The drawing with a ring around each cell that a call names."""
    if call is None or call["tool"] is None:
        return drawing
    grid, rings = drawing.grid, []
    for row, col in game.cells_named(Action(call["tool"], call["arguments"])):
        if row in range(grid.rows) and col in range(grid.cols):
            x, y, side = grid.x + col * grid.cell - 1, grid.y + row * grid.cell - 1, grid.cell + 2
            # A round ring for the better move, so that the two differ by more than colour.
            corner = side / 2 if colour == BETTER else 5
            rings.append(Rect(x, y, side, side, None, colour, corner, 3))
    return drawing._replace(shapes=(*drawing.shapes, *rings))


def marked(position: Position) -> tuple[Drawing, Drawing]:
    """The board as the player saw it and as it was, with the move played and the better one."""
    game, call = position.before.game, position.call

    def draw(view: View) -> Drawing:
        better = with_rings(view.drawing(), game, call.get("better"), BETTER)
        return with_rings(better, game, call, PLAYED)

    truth = game.truth(position.before.state, position.knowledge)
    return draw(position.view), draw(truth)
