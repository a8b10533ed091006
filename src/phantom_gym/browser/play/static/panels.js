// What stands around the board while a game goes on.

import { $, RESULTS, cutOut, grouped, make, refill, source, term } from "./dom.js";
import { clickHint } from "./help.js";

const ARROWS = { ArrowUp: "↑", ArrowLeft: "←", ArrowDown: "↓", ArrowRight: "→" };

const keycap = (key) =>
  key ? make("kbd", { "aria-hidden": "true" }, ARROWS[key] ?? key.toUpperCase()) : null;

export function drawScenarios(scenarios, current, onPick) {
  const entry = ({ id, title, description }) =>
    make(
      "button",
      { type: "button", title: description, "aria-current": id === current, click: () => onPick(id) },
      title,
    );
  const families = grouped(scenarios, (scenario) => scenario.family || "other");
  refill(
    $("scenarios"),
    families.map(([family, members]) =>
      make("div", {}, make("h2", {}, family), ...members.map(entry)),
    ),
  );
}

export function drawGames(games, titleOf, onPick) {
  function entry({ address, status, score }) {
    const { scenario, seed, level, practice } = address;
    const facts = [level && `level ${level}`, `seed ${seed}`, practice && "practice"];
    if (status) facts.push(RESULTS[status] ?? status, score.toFixed(2));
    const details = make("small", {}, facts.filter(Boolean).join(" · "));
    return make("button", { type: "button", click: () => onPick(address) }, titleOf(scenario), " ", details);
  }
  for (const [id, isOver] of [["unfinished", false], ["finished", true]]) {
    const listed = games.filter((game) => Boolean(game.status) === isOver);
    $(id).parentElement.hidden = !listed.length;
    refill($(id), listed.map(entry));
  }
}

export function drawLevels(levels, current) {
  $("levels").hidden = !levels.length;
  $("level").replaceChildren(...levels.map((level) => make("option", {}, String(level))));
  $("level").value = current ?? "";
}

export function drawModes(modes, picked, onPick) {
  const entry = ({ label, colour, key }, index) =>
    make(
      "button",
      {
        type: "button",
        "data-colour": colour,
        "aria-pressed": index === picked,
        "aria-keyshortcuts": key || null,
        click: () => onPick(index),
      },
      label,
      keycap(key),
    );
  refill($("modes"), modes.length > 1 ? modes.map(entry) : []);
  $("hint").textContent = clickHint(modes, picked);
}

export function drawButtons(buttons, onPress) {
  const entry = (button) =>
    make(
      "button",
      {
        type: "button",
        class: button.primary ? "primary" : null,
        title: button.hint || null,
        "data-key": button.key,
        "aria-keyshortcuts": button.key || null,
        click: () => onPress(button.label),
      },
      button.label,
      keycap(button.key),
    );
  const isArrow = (button) => button.key in ARROWS;
  const others = buttons.filter((button) => !isArrow(button));
  const groups = grouped(others.filter(({ group }) => group), ({ group }) => group);
  refill($("pad"), buttons.filter(isArrow).map(entry));
  refill($("buttons"), others.filter(({ group }) => !group).map(entry));
  refill($("groups"), groups.flatMap(([name, members]) => [make("h3", {}, name), ...members.map(entry)]));
}

export function drawFacts({ status, remarks, passage, told, history, briefing, text }) {
  $("status").replaceChildren(...status.map(([name, value]) => term(name, value)));
  $("remarks").replaceChildren(...remarks.map((remark) => make("li", {}, remark)));
  if ($("passage").textContent !== passage.join("")) {
    $("passage").replaceChildren(...passage.map((line) => make("li", {}, line)));
    $("passage").scrollTop = 0;
  }
  $("told").textContent = told?.text ?? "Your move.";
  $("told").className = told ? (told.ok ? "" : "refused") : "none";
  $("recalled").hidden = !told?.picture;
  $("recalled").lastElementChild.replaceWith(
    make("img", { alt: "The result, as a picture", src: told?.picture ? source(told.picture) : null }),
  );
  $("history").parentElement.hidden = !history;
  $("history").replaceChildren(
    ...(history ?? []).map(({ call, ok }) => make("li", {}, call, ok ? "" : " (refused)")).reverse(),
  );
  $("briefing").textContent = briefing;
  $("text").textContent = text;
}

let drawnLegend = "";

export function drawLegend({ legend, picture }) {
  const wanted = JSON.stringify([legend, legend.sheet ? null : picture]);
  if (wanted === drawnLegend) return; // New images would flicker.
  drawnLegend = wanted;
  const mark = ([meaning, cell]) => make("li", {}, cutOut(legend.sheet ?? picture, cell), meaning);
  $("marks").replaceChildren(...legend.marks.map(mark));
}
