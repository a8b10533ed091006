// Small helpers. Text only ever enters the page as text, and pictures as images.

export const $ = (id) => document.getElementById(id);

// As in the style sheets: a small screen, upright or on its side.
export const phone = matchMedia("(max-width: 760px), (max-height: 500px)");

export function make(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== null) element.setAttribute(name, value);
  }
  element.append(...children.filter((child) => child !== null && child !== ""));
  return element;
}

// Like replaceChildren, but the keyboard's focus stays on the button in the same place.
export function refill(parent, children) {
  const buttons = () => [...parent.querySelectorAll("button")];
  const focused = buttons().indexOf(document.activeElement);
  parent.replaceChildren(...children);
  buttons()[focused]?.focus({ preventScroll: true });
}

export const source = (picture) => `data:image/svg+xml,${encodeURIComponent(picture.svg)}`;

// One cell of a picture, at the size of whatever holds it.
export function cutOut(picture, [row, col]) {
  const { x, y, cell } = picture.grid;
  const image = make("img", { src: source(picture), alt: "" });
  image.style.width = share(picture.width, cell);
  image.style.left = share(-x - col * cell, cell);
  image.style.top = share(-y - row * cell, cell);
  return make("span", { class: "cut" }, image);
}

export const share = (part, whole) => `${(100 * part) / whole}%`;

export const term = (name, ...value) =>
  make("div", {}, make("dt", {}, name), make("dd", {}, ...value));

export const RESULTS = { won: "won", lost: "lost", truncated: "ran out of steps", forfeit: "gave up" };

export function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return [...groups];
}

export function confirmed(question, agreement) {
  const dialog = $("question");
  $("question-text").textContent = question;
  $("agree").textContent = agreement;
  dialog.returnValue = "no";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}
