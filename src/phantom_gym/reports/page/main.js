// Follows the address, and keeps the viewer's figures up to date as runs grow.

const POLL_MILLISECONDS = 2000;

// Gives a function that fetches a part of the page again, and says whether it had changed.
function livePart(container, path, onChange) {
  let shown = null;
  return async () => {
    const { html, more } = await source.get(path);
    if (html !== shown) {
      swap(container, (shown = html));
      await onChange();
    }
    return more;
  };
}

async function keepUpdating(update, isWatched) {
  for (let failure = null; ; ) {
    let more = false;
    try {
      if (isWatched() && !document.hidden) {
        more = await update();
        if (failure) notify();
        failure = null;
      }
    } catch (error) {
      notify((failure = error.message));
    }
    await pause(more ? 0 : POLL_MILLISECONDS);
  }
}

const runScreen = {
  left: null, // Where the reader was before an episode opened.
  update: source.isLive && livePart(byId("overview"), "overview", () => episodeList.load()),

  async open(place, values, isStillWanted) {
    const cameBack = byId("run-screen").hidden && this.left?.hash === location.hash;
    showScreen("run-screen");
    if (this.update && !byId("about")) await this.update();
    const isList = place === "episodes" || place === "replays";
    await episodeList.load(isList && location.hash.includes("?") ? values : undefined);
    if (!isStillWanted()) return;
    replaceAddress();
    if (cameBack) {
      scrollTo(0, this.left.top);
      this.left.focused.focus({ preventScroll: true });
    } else if (isList) {
      byId("episodes").scrollIntoView();
      byId("episodes").querySelector("h2").focus({ preventScroll: true });
    } else if (byId(place)) {
      byId(place).scrollIntoView();
    } else if (place) {
      throw new Error("This page has nothing at that address.");
    }
  },
};

function showScreen(id) {
  for (const screen of ["run-screen", "episode-screen"]) byId(screen).hidden = screen !== id;
}

let visits = 0;

async function followAddress(event) {
  const visit = ++visits;
  const isStillWanted = () => visit === visits;
  const { place, values } = here();
  notify();
  document.body.ariaBusy = true;
  try {
    if (!EPISODE_ANCHOR.test(place)) return await runScreen.open(place, values, isStillWanted);
    const isNew = byId("episode-screen").hidden;
    if (isNew && event && !byId("run-screen").hidden) {
      runScreen.left = { hash: new URL(event.oldURL).hash, top: scrollY, focused: document.activeElement };
    }
    if (!event && history.state) await episodeList.load();
    if (!(await episodeScreen.open(place, values, isStillWanted))) return;
    showScreen("episode-screen");
    scrollTo(0, 0);
    byId("viewer").querySelector(".texts mark")?.scrollIntoView({ block: "center" });
    if (document.activeElement !== byId("rival") || isNew) byId("episode-title").focus({ preventScroll: true });
  } catch (error) {
    if (!isStillWanted()) return;
    // Nothing else stays in sight, so that no other episode is taken for the one that was asked for.
    if (EPISODE_ANCHOR.test(place)) showScreen(null);
    notify(error.message);
    byId("notice").append(" ", element("a", { href: "#episodes" }, "See the episodes."));
    scrollTo(0, 0);
  } finally {
    if (isStillWanted()) document.body.ariaBusy = false;
  }
}

function startRunPage() {
  episodeList.listen();
  episodeScreen.listen();
  addEventListener("hashchange", followAddress);
  // A link to the present address changes nothing, yet the reader expects to be taken there.
  document.addEventListener("click", ({ target }) => {
    if (target.closest("a")?.getAttribute("href") === location.hash) followAddress();
  });
  followAddress().then(() => source.isLive && keepUpdating(runScreen.update, () => !byId("run-screen").hidden));
}

function startLibrary() {
  const ticked = () => [...document.querySelectorAll("#runs :checked")].map((box) => ["run", box.value]);
  const count = () => (byId("together").disabled = ticked().length < 2);
  byId("runs").onchange = count;
  byId("together").onclick = () => (location.href = `/?${new URLSearchParams(ticked())}`);
  const onChange = () => {
    byId("runs").ariaBusy = false;
    count();
  };
  keepUpdating(livePart(byId("runs"), "runs", onChange), () => true);
}

if (byId("runs")) startLibrary();
else startRunPage();
