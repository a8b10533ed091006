// Turns what the person does into tasks that run one by one, and each only once.

import { $ } from "./dom.js";

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 6;

let queue = Promise.resolve();
let waiting = 0;
let lastClick = null;
const pending = new Set();
const queued = new Set();

// Each task reads the screen that the last one left, so quick keys keep their order. A task is
// dropped while another of the same name is still to finish.
export function enqueue(task, name = Symbol()) {
  if (pending.has(name)) return;
  pending.add(name);
  waiting += 1;
  document.body.ariaBusy = "true";
  queue = queue
    .then(task)
    .catch((error) => complain(error.message))
    .then(() => {
      pending.delete(name);
      document.body.ariaBusy = String(--waiting > 0);
    });
}

// For a task that reads the latest state when it starts, so that one place in the queue is enough.
export function enqueueOnce(task) {
  if (queued.has(task)) return;
  queued.add(task);
  enqueue(() => queued.delete(task) && task());
}

export function complain(problem) {
  $("problem-text").textContent = problem ?? "";
  $("problem").hidden = !problem;
}

// Not every browser counts taps, so a quick click on whatever has just come under the pointer is
// taken as a second one too.
function dropSecondClick(event) {
  const button = event.target.closest("button");
  if (!button || !event.detail) return;
  const { clientX: x, clientY: y, timeStamp: time } = event;
  const last = lastClick;
  lastClick = { x, y, time, label: button.ariaLabel ?? button.textContent, cell: button.dataset.cell };
  const isSameButton = last?.cell ? last.cell === lastClick.cell : last?.label === lastClick.label;
  const isSameSpot = last && Math.hypot(x - last.x, y - last.y) < DOUBLE_CLICK_PIXELS;
  const isStray = isSameSpot && !isSameButton && time - last.time < DOUBLE_CLICK_MS;
  // A phone also counts a quick tap on the next small cell, which is meant.
  const isDouble = event.detail > 1 && (isSameSpot || isSameButton) && !("repeats" in button.dataset);
  if (isStray || isDouble) {
    event.preventDefault();
    event.stopPropagation();
  }
}

function dropHeldEnter(event) {
  if (event.repeat && event.key === "Enter" && !event.target.closest("textarea")) {
    event.preventDefault();
    event.stopPropagation();
  }
}

addEventListener("click", dropSecondClick, true);
addEventListener("keydown", dropHeldEnter, true);
$("dismiss").addEventListener("click", () => complain(null));
