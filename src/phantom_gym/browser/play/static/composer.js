// One call that is put together from several clicks or keys: a path, cells, chances or names.

import { cellAt, focusBoard, keepInSight, markCells } from "./board.js";
import { $, make } from "./dom.js";

const STRIDES = { U: [-1, 0], L: [0, -1], D: [1, 0], R: [0, 1] };
const KEYS = { ArrowUp: "U", ArrowLeft: "L", ArrowDown: "D", ArrowRight: "R" };
const GLYPHS = { U: "↑", L: "←", D: "↓", R: "→" };

const NUMBER = String.raw`(\d+(?:[.,]\d*)?|[.,]\d+)`;
const CHANCE = new RegExp(String.raw`^${NUMBER}\s*(?:(%)|/\s*${NUMBER})?$`);

// Reads 0.25, 0,25, 25% and 1/4 alike. Anything else is null, as is a value above 1.
function readChance(text) {
  const [, above, percent, below] = CHANCE.exec(text.trim()) ?? [];
  const number = (digits) => Number(digits?.replace(",", "."));
  const divisor = percent ? 100 : number(below ?? "1");
  const chance = Number((number(above) / divisor).toPrecision(15));
  return chance <= 1 ? chance : null;
}

// Each kind makes a draft: its value, whether that can be sent, and what clicks and keys do to it.
const KINDS = {
  path({ cells: [start, goal], limit }) {
    const trail = [{ cell: start, move: "" }];
    const end = () => trail.at(-1).cell;
    const moves = () => trail.map(({ move }) => move).join("");
    function extend(move) {
      const cell = end().map((at, axis) => at + STRIDES[move][axis]);
      if (String(cell) === String(trail.at(-2)?.cell)) trail.pop();
      else if (cellAt(...cell) && trail.length <= (limit ?? Infinity)) trail.push({ cell, move });
      keepInSight(end());
    }
    return {
      value: moves,
      isReady: () => String(end()) === String(goal),
      summary: () => `${moves() || "No moves yet"}${limit ? ` (${trail.length - 1} of at most ${limit})` : ""}`,
      marks: () => trail.slice(1).map(({ cell, move }) => [cell, GLYPHS[move]]),
      takes: (row, col) => row === end()[0] || col === end()[1],
      click(row, col) {
        const [down, right] = [row - end()[0], col - end()[1]];
        const move = down ? "UD"[+(down > 0)] : "LR"[+(right > 0)];
        for (let left = Math.abs(down + right); left > 0; left--) extend(move);
      },
      extend,
      undo: () => trail.length > 1 && trail.pop(),
      clear: () => trail.splice(1),
    };
  },

  cells({ cells, limit }) {
    const offered = new Set(cells.map(String));
    const picked = [];
    return {
      value: () => picked,
      isReady: () => picked.length > 0,
      summary: () => `${picked.length} ${picked.length === 1 ? "cell" : "cells"} picked`,
      marks: () => picked.map((cell) => [cell, "✓"]),
      takes: (row, col) => offered.has(`${row},${col}`),
      click(row, col) {
        const index = picked.findIndex((cell) => String(cell) === `${row},${col}`);
        if (index >= 0) picked.splice(index, 1);
        else if (picked.length < (limit ?? Infinity)) picked.push([row, col]);
      },
      undo: () => picked.pop(),
      clear: () => picked.splice(0),
    };
  },

  chances({ cells, names }) {
    const rules = { inputmode: "decimal", autocomplete: "off", placeholder: "0 to 1" };
    // Not of the type "number", which drops a comma, a slash or a percent sign without a word.
    const inputs = cells.map(() => make("input", { ...rules, input: redraw, focus: redraw, blur: redraw }));
    const inputAt = (row, col) => inputs[cells.map(String).indexOf(`${row},${col}`)];
    const chances = () => inputs.map((input) => readChance(input.value));
    function summary() {
      const read = chances();
      inputs.forEach((input, at) => (input.ariaInvalid = read[at] === null && input.value.trim() !== ""));
      if (inputs.some((input) => input.ariaInvalid === "true")) return "Write a chance from 0 to 1, as 0.2, 20% or 1/5.";
      return `Read as ${read.map((chance) => (chance === null ? "?" : Number(chance.toPrecision(4)))).join(" · ")}`;
    }
    return {
      fields: inputs.map((input, at) => make("label", {}, `${names[at] ?? ""} (${cells[at]})`.trim(), input)),
      value: chances,
      isReady: () => !chances().includes(null),
      summary,
      marks: () => cells.filter((_, at) => inputs[at] === document.activeElement).map((cell) => [cell, ""]),
      takes: (row, col) => Boolean(inputAt(row, col)),
      click: (row, col) => inputAt(row, col).focus(),
    };
  },

  names({ cells, names, questions }) {
    let current = 0; // The field that a click on a cell fills.
    const rules = { autocomplete: "off", autocapitalize: "characters", placeholder: "Unknown", input: redraw };
    const inputs = questions.map((_, at) => make("input", { ...rules, focus: () => edit(() => (current = at)) }));
    const given = () => inputs.map((input) => input.value.trim().toUpperCase());
    const placeOf = (name) => names.findIndex((one) => one.toUpperCase() === name);
    const isValid = (name) => !name || placeOf(name) >= 0;
    function summary() {
      given().forEach((name, at) => (inputs[at].ariaInvalid = !isValid(name)));
      if (!given().every(isValid)) return `Write a name from the board, such as ${names[0]}, or nothing.`;
      return `A click fills in ${questions[current]}.`;
    }
    return {
      fields: inputs.map((input, at) => make("label", {}, questions[at], input)),
      value: () => given().map((name) => names[placeOf(name)] ?? null),
      isReady: () => given().every(isValid),
      summary,
      marks: () => given().flatMap((name) => (placeOf(name) < 0 ? [] : [[cells[placeOf(name)], ""]])),
      takes: (row, col) => cells.some((cell) => cell[0] === row && cell[1] === col),
      click(row, col) {
        inputs[current].value = names[cells.map(String).indexOf(`${row},${col}`)];
        current = (current + 1) % inputs.length;
      },
    };
  },
};

let composer = null;
let draft = null;

// Starts an empty draft, so that nothing of the last call stays in the page.
export function offerComposer(offered) {
  composer = offered;
  draft = composer && KINDS[composer.kind](composer);
  $("composer").hidden = !draft;
  $("fields").replaceChildren(...(draft?.fields ?? []));
  if (!draft) return markCells([]);
  const arrow = ([key, move]) =>
    make(
      "button",
      {
        type: "button",
        "data-key": key,
        "data-repeats": "",
        "aria-label": key.slice(5),
        click: () => edit(() => draft.extend(move)),
      },
      GLYPHS[move],
    );
  if (draft.extend) $("pad").replaceChildren(...Object.entries(KEYS).map(arrow));
  $("hint").textContent = composer.hint;
  $("send").textContent = composer.label;
  $("undo").hidden = $("clear").hidden = !draft.undo;
  redraw();
}

export const composedCall = () =>
  draft?.isReady() ? { tool: composer.tool, arguments: { [composer.argument]: draft.value() } } : null;

export function composeClick(row, col) {
  if (draft?.takes(row, col)) edit(() => draft.click(row, col));
}

// Says whether the key meant anything. Where the arrows lay a path, Shift makes them move the focus.
export function composeKey({ key, shiftKey, target }) {
  if (!draft?.undo) return false;
  if (key in KEYS && draft.extend && !shiftKey) {
    edit(() => draft.extend(KEYS[key]));
    focusBoard();
  } else if (key === "Backspace") edit(draft.undo);
  else if (key === "Escape") edit(draft.clear);
  else if (key === "Enter" && !target.closest("button, summary, a")) $("composer").requestSubmit();
  else return false;
  return true;
}

function edit(change) {
  change();
  redraw();
}

function redraw() {
  if (!draft) return; // A field loses the focus as it is removed.
  $("draft").textContent = draft.summary();
  $("send").disabled = !draft.isReady();
  markCells(draft.marks(), draft.takes);
}

$("undo").addEventListener("click", () => edit(draft.undo));
$("clear").addEventListener("click", () => edit(draft.clear));
