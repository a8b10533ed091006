// Building blocks. Whatever a player wrote reaches the page as a text node, and never as markup.

const byId = (id) => document.getElementById(id);
const spaced = (word) => word.replaceAll("_", " ");
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.filter(Boolean));
  return node;
}

function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function badge(tone, text = spaced(tone)) {
  return element("span", { class: "badge", "data-tone": tone }, text);
}

function statusBadge(status) {
  return badge({ won: "sound", error: "unjudged" }[status] ?? "blunder", spaced(status));
}

// Matches any of these texts. Notes stand in JSON, so its escapes count as their characters.
function patternOf(texts) {
  const spelled = (part, at) => {
    const literal = part.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
    return at % 2 ? (part.trim() ? `\\\\*${literal}` : "(?:\\s|\\\\+[nrt])+") : literal;
  };
  const patterns = texts.map((text) => text.trim().split(/(\s+|\\+|["/])/).map(spelled).join(""));
  return new RegExp(`(${patterns.join("|")})`, "i");
}

// The text in parts, with each of the `sought` texts in an element of its own.
function highlighted(text, sought, tag = "mark") {
  const given = sought.filter((each) => each?.trim());
  return given.length ? text.split(patternOf(given)).map((part, at) => (at % 2 ? element(tag, {}, part) : part)) : [text];
}

// A message at the top of the page. What stands between backticks is code.
function notify(text = "") {
  const parts = text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
  byId("notice").replaceChildren(...parts);
  byId("notice").hidden = !text;
}

// An address is `#place?name=value`. The place is a section, or an episode such as `episode-390`.
function here() {
  const [, place, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { place, values: Object.fromEntries(new URLSearchParams(query)) };
}

function address(place, values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return `#${place}?${new URLSearchParams(given)}`;
}

// The list's filters go into the history too, so that they outlast a reload on any screen.
function replaceAddress(hash = location.hash) {
  history.replaceState({ filters: episodeList.filters }, "", hash || undefined);
}

// Puts newer figures, which the server has escaped, in place of the old without losing the reader.
function swap(container, html) {
  const name = (node) => node.getAttribute("href") ?? node.value ?? node.ariaLabel ?? node.textContent;
  const controls = () => [...container.querySelectorAll("a, input, summary, [tabindex]")];
  const focused = container.contains(document.activeElement) ? name(document.activeElement) : null;
  const ticked = [...container.querySelectorAll(":checked")].map(name);
  const opened = [...container.querySelectorAll("details[open]")].map((details) => details.id);
  container.innerHTML = html;
  for (const box of container.querySelectorAll("input")) box.checked = ticked.includes(box.value);
  for (const id of opened) byId(id)?.setAttribute("open", "");
  controls().find((node) => name(node) === focused)?.focus({ preventScroll: true });
}
