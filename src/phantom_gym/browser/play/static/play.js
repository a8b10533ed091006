// Joins the page's parts. It knows no game: the server says what each click and key does.

import { buildBoard, drawBoard, fadeOut, focusBoard, steer } from "./board.js";
import { $, confirmed } from "./dom.js";
import { drawEnding, drawPair } from "./ending.js";
import { link } from "./link.js";
import { drawButtons, drawFacts, drawLegend, drawModes, drawScenarios } from "./panels.js";
import { fillCell, offerTools, writtenCall } from "./tools.js";

const STANDINGS = {
  fresh: "New board",
  "first try": "First try",
  practice: "Practice: you have played this board",
  overtaken: "Practice: another tab played this board",
};
const narrow = matchMedia("(max-width: 1100px)");

let catalogue = null;
let screen = null;
let mode = 0;
let queue = Promise.resolve();
let waiting = 0;

// Tasks run one by one, and each reads the screen that the last one left. So quick keys keep
// their order, and a double click does not repeat a call that has become pointless.
function enqueue(task) {
  waiting += 1;
  document.body.ariaBusy = "true";
  queue = queue
    .then(task)
    .then(() => complain(screen?.fault), (error) => complain(error.message))
    .then(() => (document.body.ariaBusy = String(--waiting > 0)));
}

function complain(problem) {
  $("problem").textContent = problem;
  $("problem").hidden = !problem;
}

const isOn = () => Boolean(screen) && !screen.ending;
const scenarioOf = (id) => catalogue.scenarios.find((scenario) => scenario.id === id);

async function deal(scenario, seed) {
  const question = "Your first try at this board will be saved as given up. Leave it?";
  const atStake = isOn() && screen.standing === "first try" && catalogue.run;
  if (atStake && !(await confirmed(question, "Leave"))) return;
  catalogue = await link.catalogue();
  open(await link.deal(scenario, seed ?? String(scenarioOf(scenario)?.next_seed ?? 0)));
}

function open(first) {
  const { scenario, seed } = link.dealt;
  const { title, description } = scenarioOf(scenario);
  document.title = `${title} · Phantom Gym`;
  history.replaceState(null, "", `?${new URLSearchParams({ scenario, seed })}`);
  $("title").textContent = title;
  $("description").textContent = description;
  $("seed").value = seed;
  $("picker").open = !narrow.matches;
  $("game").hidden = $("side").hidden = false;
  mode = 0;
  listScenarios();
  buildBoard(first.picture.grid, clickCell);
  offerTools(first.tools, first.plain);
  show(first);
  focusBoard();
}

function listScenarios() {
  drawScenarios(catalogue.scenarios, link.dealt?.scenario, (id) => enqueue(() => deal(id)));
}

function show(next) {
  screen = next;
  document.body.classList.toggle("over", !isOn());
  $("playing").hidden = !isOn();
  $("ending").hidden = isOn();
  $("standing").textContent = `Seed ${link.dealt.seed} · ${STANDINGS[screen.standing]}`;
  drawFacts(screen);
  drawLegend(screen);
  drawButtons(screen.buttons, press);
  pickMode(mode);
  if (isOn()) return;
  drawEnding(screen, savedNote(), (move) => enqueue(() => review(move)));
  $("verdict").focus();
}

function savedNote() {
  if (screen.fault) return screen.fault;
  if (!catalogue.run) return "Not saved: the server runs with --no-save.";
  if (screen.standing === "first try") return `Saved in ${catalogue.run}.`;
  if (screen.standing === "practice") return "Not saved: only a first try counts.";
  return "Saved as it stood when another tab played this board.";
}

async function review(move) {
  if (isOn()) return;
  const last = { seen: screen.picture, truth: screen.ending.truth };
  drawPair(move === null ? last : await link.review(move), move);
  $("pair").scrollIntoView({ block: "nearest" });
}

function pickMode(index) {
  mode = Math.max(0, Math.min(index, screen.modes.length - 1));
  drawModes(screen.modes, mode, pickMode);
  drawBoard(screen, screen.modes[mode]);
}

async function play(action, cell) {
  if (!isOn() || !action) return;
  const before = screen;
  show(await link.play(action));
  if (!isOn()) return;
  const still = new Set(screen.fleeting.map(String));
  fadeOut({ ...before, fleeting: before.fleeting.filter((at) => !still.has(String(at))) }, cell);
}

// Says whether this kind of click means anything in the game.
function clickCell(row, col, isRight) {
  const used = isRight ? screen.modes.findIndex((one) => one.right_click) : mode;
  const cell = `${row},${col}`;
  fillCell(row, col);
  enqueue(() => play(screen.modes[used]?.clicks[cell], cell));
  return used >= 0;
}

function press(label) {
  enqueue(async () => {
    const button = isOn() && screen.buttons.find((one) => one.label === label);
    if (button && (!button.confirm || (await confirmed(button.confirm, label)))) {
      await play(button.action);
    }
  });
}

function onKey(event) {
  const { key, target } = event;
  if (!isOn() || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.closest("input, select, dialog, pre")) return;
  const matches = (one) => one.key.toLowerCase() === key.toLowerCase();
  // Where the arrows play, Shift makes them move the focus.
  const button = !(event.shiftKey && key.startsWith("Arrow")) && screen.buttons.find(matches);
  const picked = screen.modes.findIndex(matches);
  if (button) {
    if (!event.repeat) press(button.label);
    if (key.startsWith("Arrow") && target.closest("#cells")) focusBoard();
  } else if (picked >= 0) pickMode(picked);
  else if (!(target.closest("#cells") && steer(key))) return;
  event.preventDefault();
}

function onSubmit(id, task) {
  $(id).addEventListener("submit", (event) => {
    event.preventDefault();
    enqueue(task);
  });
}

async function begin() {
  catalogue = await link.catalogue();
  $("run").textContent = catalogue.run ? `First tries are saved in ${catalogue.run}` : "Nothing is saved";
  listScenarios();
  const asked = new URLSearchParams(location.search);
  const [scenario, seed] = [asked.get("scenario"), asked.get("seed")];
  const resumed = link.dealt && (await link.resume().catch(() => null));
  if (resumed) {
    open(resumed);
    if (!scenario || (link.dealt.scenario === scenario && link.dealt.seed === seed)) return;
  }
  await deal(scenario ?? catalogue.scenarios[0].id, seed);
}

addEventListener("keydown", onKey);
narrow.addEventListener("change", () => ($("picker").open = !narrow.matches));
onSubmit("call", () => play(writtenCall()));
onSubmit("deal", () => deal(link.dealt?.scenario ?? catalogue.scenarios[0].id, $("seed").value.trim()));
$("next").addEventListener("click", () => enqueue(() => deal(link.dealt.scenario)));
$("retry").addEventListener("click", () => enqueue(() => deal(link.dealt.scenario, link.dealt.seed)));
$("give-up").addEventListener("click", () =>
  enqueue(async () => {
    const question = "The game is scored as it stands, and the true board is shown. Give up?";
    if (isOn() && (await confirmed(question, "Give up"))) show(await link.giveUp());
  }),
);
enqueue(begin);
