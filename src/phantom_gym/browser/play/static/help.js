// How to play the game on the screen, for someone who has not read the manual.

import { $, make, phone } from "./dom.js";

const CELLS = "A cell is written (row,col), both counted from 0 at the top left. So (2,5) is row 2, column 5.";

const sections = (notes) => notes.flatMap(([heading, words]) => [make("h3", {}, heading), make("p", {}, words)]);

// What can be said before the board is dealt.
export function drawRules({ help }, note) {
  $("rules").replaceChildren(...sections([...help.tips, ["Score", help.score]]));
  $("start-note").textContent = note;
}

export function drawHelp(screen) {
  const { help, legend, modes, composer } = screen;
  const notes = [...legend.notes, ...help.tips, ["Score", help.score]];
  // A lake in chess notation names its cells otherwise, and so may a game whose legend says how.
  const isNamed = screen.status.some(([, value]) => /^[A-Z]+\d+$/.test(value));
  if (!isNamed && !notes.some(([heading]) => heading === "Cells")) notes.push(["Cells", CELLS]);
  // A phone has no room for the hint beside the board.
  const hints = [composer, ...modes].map((one) => one?.hint).filter(Boolean);
  if (phone.matches && hints.length) notes.unshift(["Moves", hints.join(" ")]);
  notes.push(["Keyboard", keyboardHelp(screen)]);
  $("notes").replaceChildren(...sections(notes));
}

function keyboardHelp({ modes, buttons, composer }) {
  const isArrow = ({ key }) => key.startsWith("Arrow");
  const arrowsPlay = buttons.some(isArrow) || composer?.kind === "path";
  const named = [...modes, ...buttons].filter((one) => one.key && !isArrow(one));
  return [
    arrowsPlay ? "The arrows walk." : "The arrows pick a cell, and Enter clicks it.",
    ...named.map(({ key, label }) => `${key.toUpperCase()} is ${label}.`),
    ["path", "cells"].includes(composer?.kind) ? "Backspace takes back a part, and Escape all." : "",
    composer ? `Ctrl+Enter is ${composer.label}.` : "",
  ].join(" ");
}

// What a click does in this mode, and what a right click does in any.
export function clickHint(modes, picked) {
  const right = modes.find((mode) => mode.right_click);
  const also = right && right !== modes[picked] ? ` Right click: ${right.label}.` : "";
  return (modes[picked]?.hint ?? "") + also;
}
