// Joins the page's parts. It knows no game: the server says what each click and key does.

import { buildBoard, drawBoard, fadeOut, focusBoard, steer } from "./board.js";
import { composeClick, composeKey, composedCall, offerComposer } from "./composer.js";
import { $, confirmed } from "./dom.js";
import { drawEnding, drawPair } from "./ending.js";
import { link } from "./link.js";
import { drawNotepad, writtenNotes } from "./notepad.js";
import { drawButtons, drawFacts, drawLegend, drawLevels, drawModes, drawScenarios } from "./panels.js";
import { drawFields, fillCell, offerTools, writtenCall } from "./tools.js";

const STANDINGS = {
  fresh: "New board",
  "first try": "First try",
  practice: "Practice: you have seen this board",
  overtaken: "Practice: another tab opened this board",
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

async function deal(scenario, seed, level) {
  const question = "Your first try at this board will be saved as given up. Leave it?";
  const atStake = isOn() && screen.standing === "first try" && screen.told && catalogue.run;
  if (atStake && !(await confirmed(question, "Leave"))) return;
  catalogue = await link.catalogue();
  const offered = scenarioOf(scenario);
  level ??= offered?.level?.toString();
  seed ??= String(offered?.levels?.[level] ?? offered?.next_seed ?? 0);
  open(await link.deal(scenario, seed, level));
}

const dealAgain = (seed) => deal(link.dealt?.scenario ?? catalogue.scenarios[0].id, seed, link.dealt?.level);

function open(first) {
  const { scenario, seed, level } = link.dealt;
  const { title, description, levels } = scenarioOf(scenario);
  document.title = `${title} · Phantom Gym`;
  history.replaceState(null, "", `?${new URLSearchParams(link.dealt)}`);
  $("title").textContent = title;
  $("description").textContent = description;
  $("seed").value = seed;
  $("game").hidden = $("side").hidden = false;
  mode = 0;
  listScenarios();
  drawLevels(levels, level);
  buildBoard(first.picture.grid, clickCell);
  foldPicker();
  offerTools(first.tools, first.plain);
  show(first);
  focusBoard();
}

function foldPicker() {
  $("picker").open = !narrow.matches && !document.body.classList.contains("large");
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
  offerComposer(isOn() ? screen.composer : null);
  drawNotepad(screen.notepad);
  if (!screen.history) drawFields(); // A filled form would tell of the last call.
  if (isOn()) return;
  drawEnding(screen, savedNote(), (move) => enqueue(() => review(move)));
  $("verdict").focus();
}

function savedNote() {
  if (screen.fault) return screen.fault;
  if (!catalogue.run) return "Not saved: the server runs with --no-save.";
  if (screen.standing === "first try") return `Saved in ${catalogue.run}.`;
  if (screen.standing === "practice") return "Not saved: only a first try counts.";
  return "Saved as it stood when another tab opened this board.";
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
  show(await link.play(action, writtenNotes()));
  if (!isOn()) return;
  if (screen.notepad) focusBoard();
  const still = new Set(screen.fleeting.map(String));
  fadeOut({ ...before, fleeting: before.fleeting.filter((at) => !still.has(String(at))) }, cell);
}

// Says whether this kind of click means anything in the game.
function clickCell(row, col, isRight, byMouse) {
  if (screen.composer) {
    if (byMouse) focusBoard(); // So that Enter sends the call, and does not click the cell again.
    if (!isRight) enqueue(() => composeClick(row, col));
    return false;
  }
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
  if (!isOn() || event.altKey || target.closest("dialog")) return;
  if (event.ctrlKey || event.metaKey) {
    if (key !== "Enter" || !screen.composer) return;
    $("composer").requestSubmit();
    return event.preventDefault();
  }
  if (target.closest("input, textarea, select, pre")) return;
  if (composeKey(event)) return event.preventDefault();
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
  const [scenario, seed, level] = ["scenario", "seed", "level"].map((name) => asked.get(name) ?? undefined);
  const resumed = link.dealt && (await link.resume().catch(() => null));
  if (resumed) {
    open(resumed);
    const isSameLevel = link.dealt.level === (level ?? scenarioOf(scenario)?.level?.toString());
    if (!scenario || (link.dealt.scenario === scenario && link.dealt.seed === seed && isSameLevel)) return;
  }
  await deal(scenario ?? catalogue.scenarios[0].id, seed, level);
}

addEventListener("keydown", onKey);
narrow.addEventListener("change", foldPicker);
onSubmit("call", () => play(writtenCall()));
onSubmit("composer", () => play(composedCall()));
onSubmit("deal", () => dealAgain($("seed").value.trim()));
$("next").addEventListener("click", () => enqueue(() => dealAgain()));
$("retry").addEventListener("click", () => enqueue(() => dealAgain(link.dealt.seed)));
$("level").addEventListener("change", ({ target }) => {
  const level = target.value;
  target.value = link.dealt.level; // Until the new board has come: the person may choose to play on.
  enqueue(() => deal(link.dealt.scenario, undefined, level));
});
$("give-up").addEventListener("click", () =>
  enqueue(async () => {
    const question = "The game is scored as it stands, and the true board is shown. Give up?";
    if (isOn() && (await confirmed(question, "Give up"))) show(await link.giveUp());
  }),
);
enqueue(begin);
