// The replay viewer. Whatever a player wrote reaches the page through textContent alone.
"use strict";

const byId = (id) => document.getElementById(id);
const { episodes, mistakes } = JSON.parse(byId("replay-index").textContent);
const spaced = (word) => word.replaceAll("_", " ");
const signed = (number) => (number < 0 ? "" : "+") + number.toFixed(3);

let episode = null;
let replay = null;
let position = 0; // A frame's index. One past the last frame is the ending.
let wanted = null;

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (char) => char.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data = await new Response(stream).json();
  data.canvas = new DOMParser().parseFromString(data.shapes, "text/html").querySelector("svg");
  data.shapes = [...data.canvas.children];
  return data;
}

async function load(chosen, atDecisive = false) {
  wanted = chosen;
  fillPickers(chosen);
  const data = await unpack(chosen.packed);
  if (wanted !== chosen) return; // A later choice overtook this one.
  episode = chosen;
  replay = data;
  const ticks = data.frames.map((frame, index) => tick(index, frame.verdict));
  byId("timeline").replaceChildren(...ticks, tick(data.frames.length, "end"));
  show(atDecisive ? (chosen.decisive ?? 0) : 0);
  byId("viewer").dataset.episode = chosen.id;
}

function fillPickers(chosen) {
  const own = episodes.filter((other) => other.player === chosen.player);
  const alike = own.filter((other) => other.scenario === chosen.scenario);
  const names = (list, key) =>
    [...new Set(list.map((other) => other[key]))].map((name) => new Option(name, name));
  fill("player", names(episodes, "player"), chosen.player);
  fill("scenario", names(own, "scenario"), chosen.scenario);
  fill("episode", alike.map((other) => new Option(other.title, other.id)), chosen.id);
}

function fill(id, options, value) {
  byId(id).replaceChildren(...options);
  byId(id).value = value;
}

// Keeps to the same scenario and board where it can, so that players are easy to compare.
function pick(player, scenario) {
  const own = episodes.filter((other) => other.player === player);
  const alike = own.filter((other) => other.scenario === scenario);
  load(alike.find((other) => other.seed === wanted.seed) ?? alike[0] ?? own[0]);
}

function tick(index, verdict) {
  const button = document.createElement("button");
  button.className = verdict;
  button.title = verdict === "end" ? "The end" : `Call ${index + 1}: ${spaced(verdict)}`;
  button.tabIndex = -1;
  button.onclick = () => show(index);
  return button;
}

function draw(id, picture) {
  const svg = replay.canvas.cloneNode(false);
  svg.setAttribute("width", picture.width);
  svg.setAttribute("height", picture.height);
  svg.setAttribute("viewBox", `0 0 ${picture.width} ${picture.height}`);
  for (const number of picture.shapes) svg.append(replay.shapes[number].cloneNode(true));
  byId(id).replaceChildren(svg);
}

// Sets a field's text, and hides its block when there is none.
function say(id, text) {
  byId(id).textContent = text ?? "";
  (byId(id).closest(".optional") ?? byId(id)).hidden = !text;
}

function show(index) {
  const { frames } = replay;
  position = Math.max(0, Math.min(frames.length, index));
  const frame = frames[position];
  const [seen, truth] = frame ? frame.pictures : replay.ending;
  draw("seen", seen);
  draw("truth", truth);
  const fields = frame ? callFields(frame) : endFields();
  const ids = "position verdict figures call reason better reply notes result shown metrics";
  for (const id of ids.split(" ")) say(id, fields[id]);
  byId("card").className = `card ${fields.tone}`;
  [...byId("timeline").children].forEach((button, at) => {
    button.ariaCurrent = at === position ? "step" : null;
  });
  byId("previous").ariaDisabled = position === 0;
  byId("next").ariaDisabled = !frame;
  byId("next-mistake").ariaDisabled = nextMistake(1) === undefined;
  byId("decisive").hidden = episode.decisive === null;
}

function callFields(frame) {
  const regret = frame.regret ? `regret ${frame.regret.toFixed(3)}, ` : "";
  return {
    ...frame,
    ...replay.turns[frame.turn],
    position: `Turn ${frame.turn + 1}, call ${position + 1} of ${replay.frames.length + replay.left_out}`,
    tone: frame.verdict,
    verdict: spaced(frame.verdict),
    figures: `${regret}reward ${signed(frame.reward)}`,
  };
}

function endFields() {
  const skipped = `The last ${replay.left_out} calls are left out, to keep this file small.`;
  return {
    position: "The end",
    tone: episode.status === "won" ? "sound" : "blunder",
    verdict: spaced(episode.status),
    figures: episode.figures,
    reason: [episode.why, replay.left_out && skipped].filter(Boolean).join(" "),
    metrics: replay.metrics.map(([name, value]) => `${name}: ${value}`).join("\n"),
  };
}

// The nearest mistake in a direction, going round at the ends.
function nextMistake(direction) {
  const found = replay.frames.flatMap((frame, at) => (mistakes.includes(frame.verdict) ? [at] : []));
  if (direction < 0) found.reverse();
  return found.find((at) => (at - position) * direction > 0) ?? found[0];
}

const MOVES = {
  ArrowLeft: () => position - 1,
  ArrowRight: () => position + 1,
  Home: () => 0,
  End: () => replay.frames.length,
  m: () => nextMistake(1),
  M: () => nextMistake(-1),
  d: () => episode.decisive,
};

function move(key) {
  if (replay) show(MOVES[key]() ?? position);
}

function followLink() {
  const linked = episodes.find((other) => `#${other.id}` === location.hash);
  if (linked) {
    load(linked, true).then(() => byId("replays").scrollIntoView());
  }
  return linked;
}

for (const button of document.querySelectorAll("[data-key]")) {
  button.onclick = () => move(button.dataset.key);
}
for (const link of document.querySelectorAll("#heat a")) {
  link.addEventListener("click", () => link.hash === location.hash && followLink());
}
document.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(MOVES, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  const { top, bottom } = byId("viewer").getBoundingClientRect();
  if (top > innerHeight || bottom < 0) {
    if (event.key.length > 1) return; // Out of sight, the arrows, Home and End scroll the page.
    byId("replays").scrollIntoView();
  }
  event.preventDefault();
  move(event.key);
});
byId("player").onchange = byId("scenario").onchange = () =>
  pick(byId("player").value, byId("scenario").value);
byId("episode").onchange = () => load(episodes.find(({ id }) => id === byId("episode").value));
addEventListener("hashchange", followLink);

if (!followLink()) load(episodes.find((other) => other.decisive !== null) ?? episodes[0]);
