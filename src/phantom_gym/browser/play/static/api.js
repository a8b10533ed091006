// Requests to the server, which holds every game. The page keeps nothing of its own.

const STALE = 409;
const headers = { "Content-Type": "application/json" };
const otherTabs = new BroadcastChannel("phantom-gym-play");

// A request with a `body` changes a game. One for notes goes through even if the tab is closed.
export async function ask(path, address = {}, body = undefined) {
  const post = body && { method: "POST", headers, body: JSON.stringify(body), keepalive: path === "game/notes" };
  const response = await fetch(`api/${path}?${new URLSearchParams(address)}`, post).catch(() => {
    const error = new Error("The server does not answer. Start phantom-gym play again, and carry on here.");
    throw Object.assign(error, { isOffline: true });
  });
  const answer = await response.json().catch(() => null);
  if (!response.ok || !answer) {
    const error = new Error(answer?.error ?? "The server failed. Its terminal says why.");
    throw Object.assign(error, { isStale: response.status === STALE });
  }
  if (body) otherTabs.postMessage(null);
  return answer;
}

export const onOtherTab = (listener) => otherTabs.addEventListener("message", listener);
