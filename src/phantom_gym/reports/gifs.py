"""Animates episodes of one board side by side, and decides which of them share a GIF."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from PIL import Image

from phantom_gym.core.drawing import (
    FAINT_INK,
    INK,
    PAPER,
    Circle,
    Drawing,
    Label,
    Line,
    Rect,
    Shape,
)
from phantom_gym.core.errors import UsageError
from phantom_gym.core.png import font, to_image
from phantom_gym.core.record import Record, rebuild
from phantom_gym.core.text import file_name
from phantom_gym.core.verdicts import COLOURS
from phantom_gym.judging.replay import replay
from phantom_gym.reports.players import without_memory
from phantom_gym.reports.transcript import BAD, GOOD, PLAYED, call_text, with_rings
from phantom_gym.runs.digest import MEMORY_MARK, BoardKey, Digest

_MOST_PANELS = 20
_HEADER, _GAP, _PAD = 78, 8, 10
_BACKDROP, _WHITE, _WON, _LOST = "#cbd5e1", "#ffffff", "#dcfce7", "#fee2e2"
_ENDING_HOLD = 3

# Pillow holds every frame until it has written the file.
_PIXEL_LIMIT = 250_000_000


def plan_gifs(digests: Sequence[Digest], episodes: Sequence[int] = ()) -> dict[str, list[int]]:
    """The episode numbers in each GIF, by file name: a board of every scenario, then a second.

    Each of `episodes` brings along its player's other rollouts of that board.
    """
    for number in episodes:
        if not 0 <= number < len(digests):
            raise UsageError(
                f"Episode {number} is out of range: this run's episodes are numbered "
                f"0 to {len(digests) - 1}."
            )
    wanted = {(digests[number].player, digests[number].board) for number in episodes}
    boards: dict[BoardKey, list[int]] = defaultdict(list)
    for number, digest in enumerate(digests):
        if not wanted or (digest.player, digest.board) in wanted:
            boards[without_memory(digest).board].append(number)
    met: Counter[str] = Counter()
    ranked = []
    for (scenario, seed, _), numbers in boards.items():
        for start in range(0, len(numbers), _MOST_PANELS):
            panels = numbers[start : start + _MOST_PANELS]
            name = f"episode_{panels[0]}_{file_name(scenario)}_seed{seed}.gif"
            ranked.append((met[scenario], panels, name))
            met[scenario] += 1
    return {name: panels for _, panels, name in sorted(ranked)}


class _Panel:
    """One episode. Frame 0 is the start, frame k follows call k, and the last shows the truth."""

    def __init__(self, record: Record, truth: bool) -> None:
        self._record, self._truth = record, truth
        self._start = rebuild(record)
        self._positions = list(replay(record))
        self.last = len(self._positions) + 1

    def board(self, frame: int) -> Drawing:
        played = self._positions[:frame]
        episode, is_end = played[-1].after if played else self._start, frame == self.last
        view = episode.game.truth(episode.state) if self._truth or is_end else episode.view()
        call = played[-1].call if played and not is_end else None
        return with_rings(view.drawing(), episode.game, call, PLAYED)

    def header(self, frame: int, width: int) -> list[Shape]:
        record, room = self._record, width - 2 * _PAD
        rollout = f", rollout {record['rollout']}" if record["rollout"] else ""
        memory = record.get("entry", "").partition(MEMORY_MARK)[2]
        player = f"{record['player']} ({memory})" if memory else record["player"]
        title = _fit_to_width(f"{player}{rollout}", 16, room)
        top: list[Shape] = [
            Rect(0, 0, width, _HEADER, _WHITE),
            Label(_PAD, 17, title, 16, INK, "start"),
        ]
        if frame == self.last:
            return [*top, *self._ending(width)]
        if frame == 0:
            return [
                *top,
                *_two_lines(room, "Start", f"{record['scenario']}, seed {record['seed']}"),
            ]
        position = self._positions[frame - 1]
        call = position.call
        total = sum(earlier.call["reward"] for earlier in self._positions[:frame])
        action = f"Step {position.after.state.steps}: {call_text(call)}"
        reward = f"Reward {call['reward']:+.3f}, sum {total:+.3f}"
        return [*top, *_two_lines(room, action, reward), *_badge(str(call["verdict"]), width)]

    def _ending(self, width: int) -> list[Shape]:
        record = self._record
        won, x, y = record["status"] == "won", width - 26, 53
        steps = self._positions[-1].after.state.steps if self._positions else 0
        status = f"{str(record['status']).replace('_', ' ').capitalize()} at step {steps}"
        scores = "Not scored"
        if record["status"] != "error":
            scores = f"Score {record['score']:.2f}, reward {record['reward']:+.3f}"
        tick = [((x - 7, y), (x - 2, y + 6), (x + 7, y - 6))]
        cross = [((x - 6, y - 6), (x + 6, y + 6)), ((x - 6, y + 6), (x + 6, y - 6))]
        return [
            Rect(0, 30, width, _HEADER - 30, _WON if won else _LOST),
            *_two_lines(width - 60, status, scores),
            Circle(x, y, 15, GOOD if won else BAD),
            *(Line(points, _WHITE, 3) for points in (tick if won else cross)),
        ]


def write_gif(
    records: Sequence[Record],
    path: Path,
    *,
    max_cols: int = 5,
    duration: int = 800,
    truth: bool = False,
) -> int:
    """Writes the GIF, and returns the calls to a frame: 1, unless that would fill the memory."""
    panels = [_Panel(record, truth) for record in records]
    cols = min(max_cols, len(panels))
    rows = math.ceil(len(panels) / cols)
    last = max(panel.last for panel in panels)
    first = panels[0].board(0)
    area = rows * cols * first.width * (first.height + _HEADER)
    stride = math.ceil(area * last / _PIXEL_LIMIT)
    frames = [*range(0, last, stride), last]
    boards = [
        {frame: panel.board(frame) for frame in {min(frame, panel.last) for frame in frames}}
        for panel in panels
    ]
    drawings = [drawing for own in boards for drawing in own.values()]
    width = max(drawing.width for drawing in drawings)
    height = max(drawing.height for drawing in drawings) + _HEADER

    def sheets() -> Iterator[Image.Image]:
        size = (cols * (width + _GAP) + _GAP, rows * (height + _GAP) + _GAP)
        sheet = Image.new("RGB", size, _BACKDROP)
        shown: dict[int, int] = {}
        for frame in frames:
            for index, panel in enumerate(panels):
                own = min(frame, panel.last)
                if shown.get(index) != own:
                    shown[index] = own
                    row, col = divmod(index, cols)
                    card = _card(panel.header(own, width), boards[index][own], width, height)
                    sheet.paste(card, (_GAP + col * (width + _GAP), _GAP + row * (height + _GAP)))
            yield sheet

    palette = _palette(drawings)
    images = (sheet.quantize(palette=palette, dither=Image.Dither.NONE) for sheet in sheets())
    durations = [duration] * (len(frames) - 1) + [duration * _ENDING_HOLD]
    next(images).save(path, "GIF", save_all=True, append_images=images, duration=durations, loop=0)
    return stride


def _card(header: list[Shape], board: Drawing, width: int, height: int) -> Image.Image:
    card = Image.new("RGB", (width, height), PAPER)
    card.paste(to_image(Drawing(width, _HEADER, tuple(header), board.grid)))
    card.paste(to_image(board), ((width - board.width) // 2, _HEADER))
    return card


def _two_lines(room: int, first: str, second: str) -> list[Shape]:
    return [
        Label(_PAD, 43, _fit_to_width(first, 14, room), 14, INK, "start"),
        Label(_PAD, 64, _fit_to_width(second, 13, room), 13, FAINT_INK, "start"),
    ]


def _badge(verdict: str | None, width: int) -> list[Shape]:
    if verdict not in COLOURS:
        return []
    text = verdict.replace("_", " ")
    size = font(13).getlength(text) + 16
    left = width - _PAD - size
    return [
        Rect(left, 54, size, 20, COLOURS[verdict], None, 10),
        Label(left + size / 2, 64, text, 13, _WHITE),
    ]


def _fit_to_width(text: str, size: int, room: int) -> str:
    """One line of ASCII that fits the room. Pillow's own font has little else."""
    text = text[:200].encode("unicode_escape").decode()
    if font(size).getlength(text) <= room:
        return text
    while font(size).getlength(f"{text}...") > room:
        text = text[:-1]
    return f"{text}..."


def _palette(drawings: Sequence[Drawing]) -> Image.Image:
    """One palette for all frames, so that nothing flickers.

    It holds every colour drawn, and spends the rest on the blends at the edges of shapes.
    One place stays free for transparency, with which Pillow stores only what a frame changes.
    """
    names = {_BACKDROP, _WHITE, PAPER, INK, FAINT_INK, _WON, _LOST}
    names.update(COLOURS.values())
    for shape in {shape for drawing in drawings for shape in drawing.shapes}:
        names.update(filter(None, (getattr(shape, part, None) for part in ("fill", "stroke"))))
    swatch = Image.new("RGB", (len(names), 1))
    for index, name in enumerate(sorted(names)):
        swatch.paste(name, (index, 0, index + 1, 1))
    exact = swatch.quantize(160).getpalette() or []
    tints = [
        Image.blend(swatch, Image.new("RGB", swatch.size, other), share)
        for other in (_WHITE, INK)
        for share in (0.2, 0.4, 0.6, 0.8)
    ]
    blends = Image.frombytes("RGB", (len(names), len(tints)), b"".join(t.tobytes() for t in tints))
    palette = Image.new("P", (1, 1))
    palette.putpalette([*exact, *(blends.quantize(255 - len(exact) // 3).getpalette() or [])])
    return palette
