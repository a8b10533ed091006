// A ladder's notepad: all that the page carries from one view to the next. It is saved as it is typed.

import { ask } from "./api.js";
import { $, make } from "./dom.js";
import { complain, enqueueOnce } from "./tasks.js";

const RETRY_MS = 1000;
const LONGEST = 10_000;
const MEASURES = {
  bytes: (text) => new TextEncoder().encode(text).length,
  characters: (text) => [...text].length,
};

let screen = null;
let time = 0;
let unsaved = null;
let retry = null;

export const writtenNotes = () => $("pad-text").value;

export async function saveNotes() {
  const sent = unsaved;
  if (!sent) return;
  clearTimeout(retry);
  try {
    const { save_error } = await ask("game/notes", screen.address, sent);
    if (retry || save_error) complain(save_error);
  } catch (error) {
    if (error.isOffline) {
      retry = setTimeout(() => enqueueOnce(saveNotes), RETRY_MS);
      throw error;
    }
    if (unsaved === sent) complain(error.isStale ? "These notes were not saved, as the game has moved on. Reload the page." : error.message);
  }
  retry = null;
  if (unsaved === sent) unsaved = null;
}

// Starts the notepad of a new position.
export function drawNotepad(next) {
  [screen, unsaved, time] = [next, null, 0];
  $("notepad").hidden = !screen.notepad;
  // A new element, because undo in the old one would bring back earlier notes.
  const rules = { rows: 6, maxlength: LONGEST, spellcheck: "false", autocomplete: "off", autocapitalize: "off" };
  $("pad-text").replaceWith(make("textarea", { id: "pad-text", "aria-describedby": "counter", ...rules, input: onInput }));
  const { size, unit, was_cut } = screen.notepad ?? {};
  $("was-cut").textContent = was_cut ? `Your notes were cut to ${size} ${unit}.` : "";
  followNotes(screen.notepad);
}

// Takes up what another tab has typed in the same position.
export function followNotes(notepad) {
  if (!notepad || unsaved) return;
  time = Math.max(time, notepad.time);
  if (writtenNotes() !== notepad.text) $("pad-text").value = notepad.text;
  count();
}

function onInput() {
  time = Math.max(time + 1, Date.now());
  unsaved = { position: screen.position, notes: writtenNotes(), time };
  count();
  enqueueOnce(saveNotes);
}

function count() {
  const { size, unit } = screen.notepad;
  const used = MEASURES[unit](writtenNotes());
  $("counter").textContent = `${used} of ${size} ${unit}${used > size ? ": the rest will be cut" : ""}`;
  $("counter").classList.toggle("too-long", used > size);
}

// A phone may end a hidden page with no further word.
const saveAtOnce = () => saveNotes().catch(() => {});
addEventListener("pagehide", saveAtOnce);
document.addEventListener("visibilitychange", saveAtOnce);
addEventListener("beforeunload", (event) => unsaved && retry && event.preventDefault());
