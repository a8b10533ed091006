// This tab's link to its game on the server.

const KEPT = "phantom-gym-play";

// The tab's name is stored only while the page reloads. A duplicated tab copies the storage, and
// would otherwise share the game.
const kept = JSON.parse(sessionStorage.getItem(KEPT));
const forget = () => sessionStorage.removeItem(KEPT);
forget();

const tab = kept?.tab ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
const game = `api/games/${tab}`;
let dealt = kept?.dealt;

addEventListener("pagehide", () => sessionStorage.setItem(KEPT, JSON.stringify({ tab, dealt })));
addEventListener("pageshow", forget);

async function ask(path, method = "GET", body = undefined) {
  const headers = { "Content-Type": "application/json" };
  const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
    throw new Error("The server does not answer. Start phantom-gym play again, and reload.");
  });
  const answer = await response.json().catch(() => ({}));
  if (response.ok) return answer;
  throw new Error(answer.error ?? "The server failed. Its terminal says why.");
}

export const link = {
  // The scenario, seed and level of this tab's game.
  get dealt() {
    return dealt;
  },
  async deal(scenario, seed, level) {
    const screen = await ask(game, "PUT", { scenario, seed, level });
    dealt = { scenario, seed, ...(level && { level }) };
    return screen;
  },
  catalogue: () => ask("api/scenarios"),
  resume: () => ask(game),
  play: (action, notes) => ask(`${game}/moves`, "POST", { ...action, notes }),
  giveUp: () => ask(`${game}/forfeit`, "POST", {}),
  review: (move) => ask(`${game}/moves/${move}`),
};
