// A finished game: its score, the true board, and the referee's verdicts.

import { $, grouped, make, source, term } from "./dom.js";

const RESULTS = {
  won: "You won",
  lost: "You lost",
  truncated: "You ran out of steps",
  forfeit: "You gave up",
};

const spaced = (name) => name.replaceAll("_", " ");
const figure = (value) => String(Number(value.toFixed(3)));

function badge(colours, verdict, text) {
  const element = make("span", { class: "badge", "data-verdict": verdict }, text);
  element.style.setProperty("--verdict", colours[verdict]);
  return element;
}

export function drawEnding({ ending, picture, told }, saved, onReview) {
  const { status, score, reward, components, metrics, moves, truth, colours } = ending;
  $("verdict").dataset.status = status;
  $("result").textContent = RESULTS[status] ?? spaced(status);
  $("last").textContent = status === "forfeit" || told?.picture ? "" : (told?.text ?? "");
  $("saved").textContent = saved;
  $("totals").replaceChildren(term("Score", score.toFixed(2)), term("Reward", reward.toFixed(2)));
  // A bar would mislead for parts that are not shares.
  const areShares = components.every(([, value]) => value >= 0 && value <= 1);
  const part = ([name, value]) =>
    term(spaced(name), areShares ? make("progress", { value, "aria-hidden": "true" }) : null, figure(value));
  $("components").replaceChildren(...components.map(part));
  $("metrics").replaceChildren(...metrics.map(([name, value]) => term(spaced(name), figure(value))));
  $("tally").replaceChildren(
    ...grouped(moves, (move) => move.verdict).map(([verdict, { length }]) =>
      badge(colours, verdict, `${length} ${spaced(verdict)}`),
    ),
  );
  $("moves").replaceChildren(...moves.map((move, index) => entry(move, index, colours, onReview)));
  drawPair({ seen: picture, truth }, null);
}

// The board before a move, or with null, at the end.
export function drawPair({ seen, truth }, move) {
  $("seen").src = source(seen);
  $("truth").src = source(truth);
  // Where a game hides nothing, one picture is enough.
  const isAlike = $("pair").classList.toggle("alike", seen.svg === truth.svg);
  const last = isAlike ? "The true board" : "Your last view";
  $("seen-caption").textContent = move === null ? last : `Before move ${move + 1}`;
  $("rings").textContent =
    move === null ? "" : "Where a move names a cell, a square marks yours, and a circle a better one.";
  $("moves")
    .querySelectorAll("button")
    .forEach((button, index) => button.setAttribute("aria-pressed", index === move));
}

function entry({ call, verdict, regret, reason, better }, index, colours, onReview) {
  const click = (event) => onReview(event.currentTarget.ariaPressed === "true" ? null : index);
  const advice = [reason, regret && `Regret ${regret.toFixed(2)}.`].filter(Boolean).join(" ");
  return make(
    "li",
    {},
    make(
      "button",
      { type: "button", click },
      make("code", {}, `${index + 1}. ${call}`),
      badge(colours, verdict, spaced(verdict)),
      make("small", {}, advice),
      better && make("small", {}, "Better: ", make("code", {}, better)),
    ),
  );
}
