// What the memory gave at one turn, beside the orders and the lines that they needed.

const loserBadge = (by) => badge(by, by === "untraced" ? by : `lost by ${by}`);

// `lines` are the replay's, and `linkTo(turn)` gives the address of a turn.
function memoryView({ context, found, orders, write }, lines, linkTo) {
  const titled = (title, about, ...content) =>
    element("div", {}, element("h2", {}, title, about && element("small", {}, about)), ...content);

  function contextView(title, { about, lines: numbers, marked }, tag) {
    const text = numbers.map((number) => lines[number]).join("\n");
    if (!text) return titled(title, "", element("p", { class: "faint" }, about));
    return titled(title, about, element("pre", { tabindex: 0 }, ...highlighted(text, marked, tag)));
  }

  function foundView(text, needed = []) {
    return titled("What the search returned", "", element("pre", {}, ...highlighted(text || "Nothing.", needed)));
  }

  function writeView({ turn, before, after }) {
    return element(
      "div",
      { class: "beside write" },
      contextView(element("a", { href: linkTo(turn) }, `Before the write, at turn ${turn}`), before, "del"),
      contextView(element("a", { href: linkTo(turn + 1) }, `After it, at turn ${turn + 1}`), after),
    );
  }

  function neededView({ line, report, turn, where }, loss) {
    const tone = { missing: "missing", unknown: "unknown" }[where] ?? "present";
    const link = element("a", { href: linkTo(turn) }, `report ${report}`);
    return element("li", {}, badge(tone, where), " ", element(line === loss?.line ? "del" : "span", {}, line), " ", link);
  }

  function orderView({ line, kind, age, bay, answer, mark, needed, loss }, at) {
    const about = ` · ${kind} · ${counted(age, "token")} old`;
    const list = element("ul", {}, ...needed.map((each) => neededView(each, loss)));
    return element(
      "article",
      { class: "order", "data-tone": mark },
      element("p", {}, badge(mark), ` It was in ${bay}, and the answer was ${answer ?? "null"}`, element("small", {}, about)),
      element("p", {}, element("strong", {}, line)),
      element(
        "div",
        { class: "beside" },
        titled("The lines that it needed", "matched word for word", list),
        at in found && foundView(found[at], needed.map((each) => each.line)),
      ),
      loss && element("p", { class: "loss" }, loserBadge(loss.by), " ", loss.story),
      loss?.write && writeView(loss.write),
    );
  }

  const given = orders.length ? orders.map(orderView) : found.map((text) => foundView(text));
  const own = (context.lines.length || !found.length) && contextView("What the memory gave", context);
  const isWide = !context.lines.length || orders.some((order) => order.loss?.write);
  const parts = [given.length && element("div", { class: "orders" }, ...given), own];
  return [
    write && writeView(write),
    element("div", { class: isWide ? "orders" : "beside" }, ...(context.lines.length ? parts : parts.reverse())),
  ];
}

// Each box of text that scrolls starts at its first marked line.
function revealMarks(node) {
  for (const box of node.querySelectorAll("pre")) {
    box.scrollTop = (box.querySelector("mark, del")?.offsetTop ?? 0) - box.clientHeight / 3;
  }
}
