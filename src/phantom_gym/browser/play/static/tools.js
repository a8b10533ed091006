// A plain form for each tool, made from its schema. A game without controls is played through it.

import { $, make } from "./dom.js";

let tools = [];

const picked = () => tools[$("tool").selectedIndex];

export function offerTools(offered, open) {
  tools = offered;
  $("tool").replaceChildren(...tools.map(({ name }) => make("option", {}, name)));
  $("tool").onchange = drawFields;
  $("tools").open = open;
  drawFields();
}

export function fillCell(row, col) {
  for (const [name, value] of Object.entries({ row, col })) {
    const input = $("call").elements.namedItem(name);
    if (input) input.value = value;
  }
}

export function writtenCall() {
  const { name, schema } = picked();
  const given = [...new FormData($("call"))].filter(([, text]) => text.trim() !== "");
  const values = given.map(([field, text]) => [field, read(text, schema.properties[field])]);
  return { tool: name, arguments: Object.fromEntries(values) };
}

function read(text, { type }) {
  try {
    return type === "string" ? text : JSON.parse(text);
  } catch {
    return text; // The game says what it expects.
  }
}

export function drawFields() {
  const { description, schema } = picked();
  const field = ([name, rules]) => {
    const common = { name, required: schema.required.includes(name) ? "" : null };
    const choices = rules.enum ?? (rules.type === "boolean" ? [true, false] : null);
    const options = choices && [...(common.required === null ? [""] : []), ...choices];
    const input = options
      ? make("select", common, ...options.map((option) => make("option", {}, String(option))))
      : make("input", {
          ...common,
          // A field of the type "number" would drop the comma of 1,5 and send 15.
          inputmode: rules.type === "integer" ? "numeric" : null,
          placeholder: rules.description,
          autocomplete: "off",
        });
    return make("label", {}, name, input);
  };
  $("tool-description").textContent = description;
  $("arguments").replaceChildren(...Object.entries(schema.properties).map(field));
}
