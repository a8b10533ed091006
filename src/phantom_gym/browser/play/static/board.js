// The game's own picture, under a grid of real buttons.

import { $, cutOut, make, share, source } from "./dom.js";

const STRIDES = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };
const FEW_COLUMNS = 10;
const MANY_COLUMNS = 16;
const LARGEST_CELL = 84;

let buttons = [];
let cursor = [0, 0];

export function buildBoard({ rows, cols }, onClick) {
  const cell = (row, col) =>
    make("button", {
      type: "button",
      tabindex: row || col ? -1 : 0,
      "data-cell": `${row},${col}`,
      title: `(${row},${col})`,
      focus: () => moveCursor(row, col),
      click: (event) => onClick(row, col, false, event.detail > 0),
      contextmenu: (event) => onClick(row, col, true) && event.preventDefault(),
    });
  document.body.classList.toggle("large", cols > MANY_COLUMNS);
  $("zoom").hidden = cols <= FEW_COLUMNS;
  $("enlarge").checked = false;
  cursor = [0, 0];
  buttons = Array.from({ length: rows }, (_, row) =>
    Array.from({ length: cols }, (_, col) => cell(row, col)),
  );
  const line = (cells) =>
    make("div", { role: "row" }, ...cells.map((one) => make("div", { role: "gridcell" }, one)));
  $("cells").replaceChildren(...buttons.map(line));
  $("ghosts").replaceChildren();
}

export function drawBoard(screen, mode) {
  const { width, height, grid } = screen.picture;
  // Status figures stand in for the captions under the grid.
  const shown = screen.status.length ? grid.y + grid.rows * grid.cell + 10 : height;
  const board = $("board").style;
  board.aspectRatio = `${width} / ${shown}`;
  $("stage").style.setProperty("--ratio", width / shown);
  board.minWidth = `calc(${width / grid.cell} * var(--smallest-cell))`;
  board.maxWidth = `${(width * LARGEST_CELL) / grid.cell}px`;
  $("picture").src = source(screen.picture);
  for (const layer of [$("cells"), $("ghosts")]) {
    place(layer, [grid.x, grid.y, grid.cols * grid.cell, grid.rows * grid.cell], width, shown);
  }
  $("cells").dataset.colour = mode?.colour ?? "blue";
  const fleeting = new Set(screen.fleeting.map(String));
  buttons.forEach((line, row) =>
    line.forEach((button, col) => {
      const words = screen.cells[row]?.[col] ?? "";
      button.setAttribute("aria-label", `Row ${row}, column ${col}: ${words}`);
      button.classList.toggle("live", screen.plain || Boolean(mode?.clicks[button.dataset.cell]));
      button.classList.toggle("fleeting", fleeting.has(button.dataset.cell));
    }),
  );
  if (screen.follow) keepInSight(screen.follow);
}

// Scrolls enlarged cells within their frame. The page stays still, and so do the buttons on it.
export function keepInSight([row, col]) {
  const [frame, cell] = [$("stage"), buttons[row][col]].map((element) => element.getBoundingClientRect());
  const beyond = (start, end) =>
    Math.min(0, cell[start] - cell.width - frame[start]) + Math.max(0, cell[end] + cell.width - frame[end]);
  $("stage").scrollBy(beyond("left", "right"), beyond("top", "bottom"));
}

export const cellAt = (row, col) => buttons[row]?.[col];

// Marks the cells of a call that is being put together, and with `isLive`, those that a click can add.
export function markCells(marks, isLive) {
  const signs = new Map(marks.map(([cell, sign]) => [String(cell), sign]));
  buttons.forEach((line, row) =>
    line.forEach((button, col) => {
      const sign = signs.get(button.dataset.cell);
      button.ariaPressed = sign === undefined ? null : "true";
      button.textContent = sign ?? "";
      if (isLive) button.classList.toggle("live", isLive(row, col));
    }),
  );
}

// Lets what showed for one view fade away. Nothing of it stays in the page.
export function fadeOut({ picture, fleeting }, touched) {
  const gone = fleeting.filter((cell) => String(cell) !== touched);
  const ghosts = gone.map(([row, col]) => {
    const ghost = cutOut(picture, [row, col]);
    place(ghost, [col, row, 1, 1], picture.grid.cols, picture.grid.rows);
    ghost.addEventListener("animationend", () => ghost.remove());
    return ghost;
  });
  $("ghosts").replaceChildren(...ghosts);
}

// The board as a whole takes the focus, so that no cell is ringed until a key asks for one.
export const focusBoard = () => $("cells").focus({ preventScroll: true });

// Moves the focus for an arrow key, Home or End. Says whether it was one of those.
export function steer(key) {
  const [row, col] = cursor;
  const [down, right] = STRIDES[key] ?? [];
  const ends = { Home: 0, End: buttons[row].length - 1 };
  if (key in ends) buttons[row][ends[key]].focus();
  else if (!(key in STRIDES)) return false;
  else if (document.activeElement === $("cells")) buttons[row][col].focus();
  else buttons[row + down]?.[col + right]?.focus();
  return true;
}

function moveCursor(row, col) {
  buttons[cursor[0]][cursor[1]].tabIndex = -1;
  buttons[row][col].tabIndex = 0;
  cursor = [row, col];
}

function place(element, [x, y, width, height], across, down) {
  Object.assign(element.style, {
    left: share(x, across),
    top: share(y, down),
    width: share(width, across),
    height: share(height, down),
  });
}
