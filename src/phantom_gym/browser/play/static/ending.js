// A finished game: its score, the true board, and the referee's verdicts.

import { $, RESULTS, grouped, make, source, term } from "./dom.js";

const spaced = (name) => name.replaceAll("_", " ");
const figure = (value) => String(Number(value.toFixed(3)));
const amount = (value) => value.toFixed(4);

function badge(colours, verdict, text) {
  const element = make("span", { class: "badge", "data-verdict": verdict }, text);
  element.style.setProperty("--verdict", colours[verdict]);
  return element;
}

export function drawEnding({ ending, picture, told, help }, saved, onReview) {
  const { status, score, reward, reward_terms, metrics, terms, moves, truth, colours, meanings } = ending;
  $("verdict").dataset.status = status;
  $("result").textContent = status in RESULTS ? `You ${RESULTS[status]}` : spaced(status);
  $("last").textContent = status === "forfeit" || told?.picture ? "" : (told?.text ?? "");
  $("saved").textContent = saved;
  $("totals").replaceChildren(term("Score", score.toFixed(2)));
  $("score-rule").textContent = help.score;
  $("reward").textContent = amount(reward);
  $("reward-rule").textContent = ending.reward_rule;
  $("regret-rule").textContent = ending.regret_rule;
  function explained([name, value]) {
    const [title, meaning] = terms[name] ?? [spaced(name)];
    const entry = term(title, figure(value));
    if (meaning) entry.append(make("dd", { class: "faint" }, meaning));
    return entry;
  }
  $("reward-terms").replaceChildren(...reward_terms.map(([title, value]) => term(title, amount(value))));
  $("metrics").replaceChildren(...metrics.map(explained));
  $("figures").hidden = !metrics.length;
  $("tally").replaceChildren(
    ...grouped(moves, (move) => move.verdict).map(([verdict, { length }]) =>
      make("li", {}, badge(colours, verdict, `${length} × ${spaced(verdict)}`), ` ${meanings[verdict]}`),
    ),
  );
  $("referee").hidden = !moves.length;
  $("moves").replaceChildren(...moves.map((move, index) => entry(move, index, colours, onReview)));
  drawPair({ seen: picture, truth }, null, ending);
}

// The board before a move, or with null, at the end.
export function drawPair({ seen, truth }, move, { crossed, cross_meaning }) {
  $("seen").src = source(seen);
  $("truth").src = source(truth);
  // Where a game hides nothing, one picture is enough.
  const isAlike = $("pair").classList.toggle("alike", seen.svg === truth.svg);
  const last = isAlike ? "The true board" : "Your last view";
  $("seen-caption").textContent = move === null ? last : `Before move ${move + 1}`;
  const wrong = crossed.map((cell) => `(${cell})`).join(", ");
  const crosses = wrong && `An orange cross marks ${cross_meaning}: ${wrong}.`;
  const rings = "Where a move names a cell, a square marks yours, and a circle a better one.";
  $("rings").textContent = move === null ? crosses : rings;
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
