// Joins the page's parts. It knows no game: the server says what each click and key does.

import { ask, onOtherTab } from "./api.js";
import { buildBoard, drawBoard, fadeOut, focusBoard, steer } from "./board.js";
import { composeClick, composeKey, composedCall, offerComposer } from "./composer.js";
import { $, confirmed, phone } from "./dom.js";
import { drawEnding, drawPair } from "./ending.js";
import { drawHelp, drawRules } from "./help.js";
import { drawNotepad, followNotes, saveNotes, writtenNotes } from "./notepad.js";
import { drawButtons, drawFacts, drawGames, drawLegend, drawLevels, drawModes, drawScenarios } from "./panels.js";
import { complain, enqueue, enqueueOnce } from "./tasks.js";
import { drawFields, fillCell, offerTools, writtenCall } from "./tools.js";

const narrow = matchMedia("(max-width: 1100px)");

let menu = null;
let screen = null;
let mode = 0;
let overtaken = 0;

const isStarted = () => Boolean(screen?.position);
const isOn = () => isStarted() && !screen.ending;
const isShown = (address) => JSON.stringify(address) === JSON.stringify(screen?.address);
const scenarioOf = (id) => menu.scenarios.find((scenario) => scenario.id === id);

// Getting a game

// The server fills in what an address leaves out. Only a start deals a board.
async function visit(address, start = false) {
  await saveNotes();
  await open(await (start ? ask("game/start", address, {}) : ask("game", address)));
}

// The address of this scenario and level, on another board.
function withoutSeed() {
  const { seed, practice, ...rest } = screen?.address ?? {};
  return rest;
}

async function open(next) {
  menu = await ask("menu");
  const { scenario, seed, level } = next.address;
  const { title, description, levels } = scenarioOf(scenario);
  document.title = `${title} · Phantom Gym`;
  history.replaceState(null, "", `?${new URLSearchParams(next.address)}`);
  $("title").textContent = title;
  $("description").textContent = description;
  $("seed").value = seed;
  $("game").hidden = false;
  mode = 0;
  drawLevels(levels, level);
  buildBoard(next.picture?.grid ?? { rows: 0, cols: 0 }, clickCell);
  if (next.tools) offerTools(next.tools, next.plain);
  foldPicker();
  show(next);
  drawMenu();
  if (isOn()) focusBoard();
  bringIntoView();
}

function drawMenu() {
  const go = (address) => enqueue(() => visit(address), "visit");
  $("run").textContent = menu.run ? `First tries are saved in ${menu.run}` : "Nothing is saved";
  drawScenarios(menu.scenarios, screen?.address.scenario, (scenario) => go({ scenario }));
  const others = menu.games.filter((game) => game.status || !isShown(game.address));
  drawGames(others, (id) => scenarioOf(id).title, go);
}

// Follows what another tab has done to this game, so that no earlier view stays on this screen.
async function catchUp() {
  const next = screen && (await ask("game", screen.address).catch(() => null));
  if (!next) return;
  if (next.position === screen.position && isShown(next.address)) return followNotes(next.notepad);
  overtaken += 1;
  await open(next);
}

async function begin() {
  menu = await ask("menu");
  drawMenu();
  await visit(location.search);
}

// Showing it

function foldPicker() {
  $("picker").open = !narrow.matches && !phone.matches && !document.body.classList.contains("large");
}

// On a phone, the controls share one screen with the board.
function placeControls() {
  if (phone.matches) $("playing").append($("controls"));
  else $("actions").prepend($("controls"));
}

function bringIntoView() {
  const { top, bottom } = $("game").getBoundingClientRect();
  const isCutOff = narrow.matches && isOn() && bottom > innerHeight;
  if (top < 0 || top > innerHeight / 2 || isCutOff) $("game").scrollIntoView();
}

function show(next) {
  screen = next;
  complain(screen.save_error);
  document.body.dataset.phase = isOn() ? "playing" : isStarted() ? "over" : "before";
  const standing = screen.address.practice ? "Practice" : isStarted() ? "First try" : "New board";
  $("standing").textContent = `Seed ${screen.address.seed} · ${standing}`;
  drawNotepad(screen);
  if (!isStarted()) return drawRules(screen, startNote());
  drawFacts(screen);
  drawLegend(screen);
  drawHelp(screen);
  drawButtons(screen.buttons, press);
  pickMode(mode);
  offerComposer(isOn() ? screen.composer : null);
  if (!screen.history) drawFields(); // A filled form would tell of the last call.
  if (isOn()) return;
  drawEnding(screen, savedNote(), (move) => enqueue(() => review(move)));
  $("verdict").focus({ preventScroll: true });
  bringIntoView();
}

// On a phone some buttons lie under the board, which must not change out of sight.
function showWhatChanged() {
  const { told } = screen;
  if (told.picture) $("recalled").scrollIntoView({ block: "nearest" });
  else if (phone.matches) bringIntoView();
  else if (!told.ok) $("told").scrollIntoView({ block: "nearest" });
}

function startNote() {
  if (screen.address.practice) return "You have seen this board, so this game is practice, and is not scored in your run.";
  const saving = menu.run ? "It is saved however it ends, and you can leave it and go on later." : "Nothing is saved.";
  return `The board shows when you start. That begins your first try. ${saving}`;
}

function savedNote() {
  if (screen.save_error) return screen.save_error;
  if (!menu.run) return "Not saved: the server runs with --no-save.";
  return screen.address.practice ? "Not saved: only a first try counts." : `Saved in ${menu.run}.`;
}

async function review(move) {
  if (!screen.ending) return;
  const last = { seen: screen.picture, truth: screen.ending.truth };
  const pair = move === null ? last : await ask("game/review", { ...screen.address, move });
  drawPair(pair, move, screen.ending);
  $("pair").scrollIntoView({ block: "nearest" });
}

function pickMode(index) {
  mode = Math.max(0, Math.min(index, screen.modes.length - 1));
  drawModes(screen.modes, mode, pickMode);
  drawBoard(screen, screen.modes[mode]);
}

// Playing it

// What a person did on a view that another tab had already left is dropped, and not played on the next.
function act(task, name) {
  const before = overtaken;
  enqueue(() => before === overtaken && task(), name);
}

// Sends a move, and says whether it was made. The server makes it only in the position shown.
async function send(path, move = {}) {
  let next;
  try {
    next = await ask(path, screen.address, { ...move, position: screen.position });
  } catch (error) {
    if (!error.isStale) throw error;
    await catchUp();
    complain(error.message);
    return false;
  }
  if (next.ending) await open(next);
  else show(next);
  return true;
}

async function play(action, cell) {
  if (!isOn() || !action) return;
  const before = screen;
  if (!(await send("game/move", { ...action, notes: writtenNotes() })) || !isOn()) return;
  if (screen.notepad) focusBoard();
  showWhatChanged();
  const still = new Set(screen.fleeting.map(String));
  fadeOut({ ...before, fleeting: before.fleeting.filter((at) => !still.has(String(at))) }, cell);
}

async function giveUp() {
  if (!isOn()) return;
  const counts = menu.run && !screen.address.practice ? " It is saved as your first try." : "";
  const question = `${screen.help.giving_up} The game ends, and the true board is shown.${counts} Give up?`;
  if (await confirmed(question, "Give up")) await send("game/forfeit");
}

// Says whether this kind of click means anything in the game.
function clickCell(row, col, isRight, byMouse) {
  if (screen.composer) {
    if (byMouse) focusBoard(); // So that Enter sends the call, and does not click the cell again.
    if (!isRight) act(() => composeClick(row, col));
    return false;
  }
  const used = isRight ? screen.modes.findIndex((one) => one.right_click) : mode;
  const cell = `${row},${col}`;
  fillCell(row, col);
  act(() => play(screen.modes[used]?.clicks[cell], cell), byMouse || isRight ? `${used} ${cell}` : undefined);
  return used >= 0;
}

function press(label) {
  act(async () => {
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

function on(id, type, task, name = id) {
  $(id).addEventListener(type, (event) => {
    event.preventDefault();
    act(task, name);
  });
}

addEventListener("keydown", onKey);
narrow.addEventListener("change", foldPicker);
on("call", "submit", () => play(writtenCall()));
on("composer", "submit", () => play(composedCall()));
on("choose", "submit", () => visit({ ...withoutSeed(), seed: $("seed").value }), "visit");
on("start", "click", () => isStarted() || visit(screen.address, true), "visit");
on("next", "click", () => isOn() || visit(withoutSeed(), true), "visit");
on("retry", "click", () => isOn() || visit({ ...screen.address, practice: 1 }, true), "visit");
on("give-up", "click", giveUp);
$("level").addEventListener("change", ({ target }) => {
  const level = target.value;
  enqueue(() => visit({ ...withoutSeed(), level }).finally(() => (target.value = screen.address.level)));
});
onOtherTab(() => enqueueOnce(catchUp));
addEventListener("focus", () => enqueueOnce(catchUp));
addEventListener("pageshow", ({ persisted }) => persisted && enqueueOnce(catchUp));
phone.addEventListener("change", placeControls);
placeControls();
enqueue(begin);
