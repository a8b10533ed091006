// The page is an ordinary OpenEnv client. Whatever the server sends is set as text, never as HTML.

import { Link } from "./link.js";

const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const rounded = (number) => Number(number.toFixed(3));
const signed = (number) => (number > 0 ? "+" : "") + rounded(number);

const ENDINGS = { won: "Won", lost: "Lost", truncated: "Out of steps" };
const TOTAL = "Total is the sum of the step rewards.";
const PRACTICE =
  "This game is practice, as is any that is loaded in the lobby after a move. Practice earns no " +
  "positive step rewards, even for a win. Press Reset for a game that does.";
const WHOLE_GAME = "The score (0 to 1) and the episode reward judge the whole game, and can differ from it.";

let link;
let tools = [];
let total = 0;
let hasBoard = false;
let queue = Promise.resolve();

// JSON that keeps short lists and objects on one line.
function pretty(value, indent = "") {
  const isList = Array.isArray(value);
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  const inner = `${indent}  `;
  const parts = Object.entries(value).map(
    ([key, member]) => (isList ? "" : `${JSON.stringify(key)}: `) + pretty(member, inner),
  );
  const [open, close] = isList ? "[]" : "{}";
  const line = open + parts.join(", ") + close;
  if (line.length <= 40) return line;
  return `${open}\n${inner}${parts.join(`,\n${inner}`)}\n${indent}${close}`;
}

function showProblem(error) {
  byId("problem-text").textContent = error?.message ?? "";
  byId("problem").hidden = !error;
}

function showLink(connected) {
  byId("link").textContent = connected ? "Connected" : "Disconnected";
  byId("link").className = connected ? "good" : "bad";
  if (!connected) byId("status").textContent = "disconnected";
}

function showBoard() {
  const asText = byId("as-text").checked;
  byId("no-board").hidden = hasBoard;
  byId("board").hidden = !hasBoard || asText;
  byId("board-text").hidden = !hasBoard || !asText;
}

// On a phone, the form that was used can be far from the board.
function showGame() {
  const { top } = byId("game").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("game").scrollIntoView();
}

function showTools() {
  byId("tool-names").replaceChildren(...tools.map((tool) => new Option(tool.name)));
  byId("tools").replaceChildren(
    ...tools.map((tool) => {
      const entry = fromTemplate("tool-entry");
      const button = entry.querySelector("button");
      button.textContent = tool.name;
      button.title = tool.description;
      button.addEventListener("click", () => {
        fillForm(tool);
        byId("arguments").focus();
      });
      return entry;
    }),
  );
}

// The example's required or optional arguments, on one line.
function exampleOf({ example, input_schema: schema }, required) {
  const chosen = Object.entries(example).filter(([name]) => schema.required.includes(name) === required);
  return pretty(Object.fromEntries(chosen)).replace(/\n\s*/g, " ");
}

// An optional argument is left out, since its example would replace the player's flags or seed.
function fillForm(tool) {
  byId("tool").value = tool.name;
  byId("arguments").value = exampleOf(tool, true);
  describeTool();
}

function describeTool() {
  const name = byId("tool").value.trim().toLowerCase();
  const tool = tools.find((known) => known.name === name);
  const optional = tool ? exampleOf(tool, false) : "{}";
  byId("about").textContent = (tool?.description ?? "") + (optional === "{}" ? "" : ` Optional: ${optional}`);
  for (const button of byId("tools").querySelectorAll("button")) {
    button.ariaCurrent = String(button.textContent === name);
  }
}

function showAnswer(call, { observation, reward }) {
  const { result, board, board_svg: svg, briefing, outcome } = observation;
  const refused = "error" in result;
  if (briefing) {
    total = 0;
    byId("briefing").textContent = briefing;
    byId("rules").hidden = false;
  }
  if (board) {
    hasBoard = true;
    byId("board").src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
    byId("board").alt = byId("board-text").textContent = board;
    showOutcome(outcome, observation.practice);
  }
  total += reward;
  byId("reward").textContent = signed(reward);
  byId("reward").className = reward > 0 ? "good" : reward < 0 ? "bad" : "";
  byId("total").textContent = signed(total);
  byId("result").textContent = pretty(outcome ? { ...result, outcome } : result);
  byId("result").className = refused ? "refused" : "";
  showBoard();
  if (refused) showProblem(new Error(`Refused: ${result.error}`));

  const entry = fromTemplate("history-entry");
  entry.querySelector("code").textContent = call;
  entry.querySelector("b").textContent = (refused ? "refused " : "") + signed(reward);
  entry.querySelector("b").className = refused ? "bad" : byId("reward").className;
  entry.querySelector("pre").textContent = pretty(result);
  byId("history").prepend(entry);
}

function showOutcome(outcome, isPractice) {
  byId("outcome").hidden = !outcome;
  if (!outcome) return;
  const ending = ENDINGS[outcome.status] ?? `Game over (${outcome.status})`;
  const figures = `Score ${rounded(outcome.score)}, episode reward ${rounded(outcome.reward)}`;
  byId("outcome").textContent = `${ending}. ${figures}.${isPractice ? " It was practice, so Total gains nothing." : ""}`;
  byId("outcome").className = outcome.won ? "won" : "";
}

async function showState() {
  const state = await link.ask("state");
  const playing = state.practice ? "practice" : "playing";
  byId("title").textContent = state.scenario_id ?? "Lobby";
  byId("steps").textContent = state.step_count;
  byId("status").textContent = state.done ? "done" : state.scenario_id ? playing : "lobby";
  const notes = [TOTAL, state.done && WHOLE_GAME, state.practice && PRACTICE];
  byId("total-note").textContent = notes.filter(Boolean).join(" ");
}

const call = (name, json) =>
  link.ask("step", JSON.stringify({ tool_name: name, arguments_json: json }));

async function listTools() {
  tools = (await call("list_tools")).observation.tools;
  showTools();
  describeTool();
  if (!tools.some((tool) => tool.name === byId("tool").value)) fillForm(tools[0]);
}

async function listScenarios() {
  const { scenarios, other_games: others } = (await call("list_scenarios")).observation.result;
  const ids = [...scenarios.map((scenario) => scenario.id), ...others];
  const [lobby, picked] = [byId("scenario").options[0], byId("scenario").value];
  byId("scenario").replaceChildren(lobby, ...ids.map((id) => new Option(id, id, false, id === picked)));
}

function resetData() {
  const scenario = JSON.stringify(byId("scenario").value || null);
  const seed = BigInt(byId("seed").value.trim());
  const options = byId("options").value.trim() || "null";
  try {
    JSON.parse(options);
  } catch (error) {
    throw new Error(`The options are not valid JSON: ${error.message}`);
  }
  return `{"scenario": ${scenario}, "seed": ${seed}, "options": ${options}, "formats": ["svg"]}`;
}

// A new session starts in the lobby, which the page shows even if the reset that follows is refused.
async function connect() {
  const mine = (link = new Link((error) => {
    if (link !== mine) return;
    showLink(false);
    showProblem(error);
  }));
  await start('{"formats": ["svg"]}');
  showLink(true);
  await listScenarios();
}

async function reset() {
  if (!link || link.closed) await connect();
  await start(resetData());
}

async function start(data) {
  const answer = await link.ask("reset", data);
  total = 0;
  hasBoard = false;
  byId("rules").hidden = byId("outcome").hidden = true;
  byId("history").replaceChildren();
  showAnswer("reset", answer);
  await listTools();
  await showState();
}

async function step(name, json) {
  const answer = await call(name, json);
  showAnswer(`${name} ${json.trim() === "{}" ? "" : json}`.trim(), answer);
  if (answer.observation.briefing) await listTools();
  await showState();
  if (answer.observation.briefing || answer.observation.outcome) showGame();
}

// Jobs run in the order of the clicks. The page is busy until the last one ends.
function run(job) {
  document.body.ariaBusy = "true";
  const mine = (queue = queue
    .then(() => showProblem(null))
    .then(job)
    .catch(showProblem)
    .then(() => {
      if (queue === mine) document.body.ariaBusy = "false";
    }));
}

byId("reset-form").addEventListener("submit", (event) => {
  event.preventDefault();
  run(() => reset().then(() => hasBoard && showGame()));
});
byId("step-form").addEventListener("submit", (event) => {
  event.preventDefault();
  const [name, json] = [byId("tool").value, byId("arguments").value];
  run(() => step(name, json));
});
byId("arguments").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("step-form").requestSubmit();
});
// A double click makes one call.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("form button") && event.preventDefault());
byId("dismiss").addEventListener("click", () => showProblem(null));
byId("tool").addEventListener("input", describeTool);
byId("as-text").addEventListener("change", showBoard);

run(reset);
