// The transcript view: one episode at one call. A frame is a call, and the last frame is the end.

const PROBES = {
  uncut: "Quiz with the notes uncut",
  quiz: "Quiz",
  repeat: "Asked again",
  reminder: "Reminded",
  replay: "Played again, to test for state",
};
const OUTCOMES = { right: "sound", sound: "sound", unreadable: "unreadable" };
const LONG_TRY = 600; // Characters. A longer reply to a probe starts folded.

const wordsOf = (turn) => `${turn.thinking}\n${turn.reply}`;
const placeOf = ({ cell }) => `(${cell})`;

class Transcript {
  // `linkTo(turn, cell, place)` gives the address of a turn or frame, and `onPick(place)` moves to a frame.
  constructor({ row, replay }, linkTo, onPick) {
    Object.assign(this, { row, linkTo });
    this.node = byId("transcript").content.firstElementChild.cloneNode(true);
    this.node.ariaLabel = `Transcript of ${row.player}`;
    this.use(replay);
    const rollout = row.rollout ? ` · rollout ${row.rollout}` : "";
    this.part("shown").parentElement.open = replay.turns.some((turn) => turn.memory);
    this.put("player", row.player);
    this.put("result", statusBadge(row.status));
    this.put("conditions", `${scoreText(row)} · memory ${row.memory}${rollout} · ${row.run}`);
    this.part("timeline").classList.toggle("crowded", replay.frames.length > 300);
    const ticks = replay.frames.map((frame, place) => {
      const title = frame.turn ? `Turn ${frame.turn}: ${spaced(this.verdictOf(frame))}` : "The end";
      const tick = element("button", { title, tabindex: -1, "data-tone": this.verdictOf(frame) ?? "end" });
      tick.onclick = () => onPick(place);
      return tick;
    });
    for (const tick of ticks) this.part("timeline").append(tick);
  }

  use(replay) {
    this.replay = replay;
    this.canvas = new DOMParser().parseFromString(replay.shapes, "text/html").querySelector("svg");
    this.shapes = [...this.canvas.children];
  }

  get last() {
    return this.replay.frames.length - 1;
  }

  // Whether the frame in view came without its boards, or without its texts too.
  get isPartial() {
    const turn = this.replay.turns[this.frame.turn - 1];
    return turn?.left_out || !(this.frame.pictures || this.replay.problem || turn?.automatic);
  }

  verdictOf(frame) {
    return this.replay.turns[frame.turn - 1]?.automatic ? "automatic" : frame.verdict;
  }

  part(name) {
    return this.node.querySelector(`[data-part=${name}]`);
  }

  put(name, ...content) {
    const part = this.part(name);
    part.replaceChildren(...content.filter(Boolean));
    part.hidden = !part.hasChildNodes();
    if (part.tagName !== "SMALL" && part.closest(".block")) part.closest(".block").hidden = part.hidden;
  }

  // `cell` is a cell to point out, and `sought` a text to mark in the reply.
  show(wanted, { cell, sought }) {
    const place = Math.min(wanted, this.last);
    const frame = this.replay.frames[place];
    const turn = this.replay.turns[frame.turn - 1];
    const { diagnosis } = frame;
    const known = frame.needed.length ? frame.needed : (diagnosis?.facts ?? []);
    const facts = turn?.memory?.orders.length ? [] : known; // Orders show their lines instead.
    this.frame = frame;
    this.part("timeline").querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.part("timeline").children[place].setAttribute("aria-current", "step");
    this.showVerdict(frame, turn);
    this.showBoards(frame, facts, cell, turn);
    this.showFacts(frame, facts);
    this.showDiagnosis(frame, diagnosis);
    this.showNotepad(turn?.notepad);
    this.put("about", turn?.about);
    const reply = turn?.automatic ? "" : turn?.reply || (turn?.shown && (turn.thinking ? "(nothing but thought)" : "(empty)"));
    this.put("reply", ...highlighted(reply || "", [sought]));
    this.put("thinking", ...highlighted(turn?.thinking ?? "", [sought]));
    this.put("memory", ...(turn?.memory ? memoryView(turn.memory, this.replay.lines, this.linkTo) : []));
    requestAnimationFrame(() => revealMarks(this.part("memory")));
    this.put("shown", turn?.shown);
    this.put("answer", frame.result);
    const metrics = turn ? [] : this.replay.metrics;
    this.put("metrics", ...metrics.flatMap(([n, v]) => [element("dt", {}, n), element("dd", {}, v)]));
  }

  badge() {
    return this.frame.turn ? badge(this.verdictOf(this.frame)) : statusBadge(this.row.status);
  }

  showVerdict(frame, turn) {
    const figures = turn
      ? { regret: frame.regret || null, reward: frame.reward, credit: turn.credit }
      : { score: this.row.score, reward: this.row.score === null ? null : this.replay.reward };
    const given = Object.entries(figures).filter(([, value]) => typeof value === "number");
    this.part("card").dataset.tone = this.badge().dataset.tone;
    this.put("verdict", this.badge().textContent);
    this.put("figures", !turn?.automatic && given.map(([name, value]) => `${name} ${value.toFixed(2)}`).join(" · "));
    for (const name of ["call", "reason", "better"]) this.put(name, frame[name]);
    if (turn?.automatic) this.put("reason", "This turn had nothing to decide, so it played itself. The player was not asked.");
  }

  showBoards(frame, facts, cell, turn) {
    const [seen, truth] = (frame.pictures ?? []).map((picture) => this.drawn(picture));
    const what = turn?.left_out ? "This turn is" : "This turn's boards are";
    const leftOut = `${what} left out, to keep the report small. The flag --episodes adds more, and phantom-gym view shows every turn.`;
    this.put("problem", this.replay.problem || (this.isPartial && !source.isLive && leftOut));
    const walks = seen ? walksOn(seen) : [];
    this.node.querySelector(".legend").classList.toggle("walks", walks.length > 0);
    if (seen) {
      const { grid } = frame.pictures[0];
      filled(seen, { role: "group", "aria-label": "The board as the player saw it" }, [
        ...facts.map((fact) => this.factMark(fact, grid)),
        /^\d+,\d+$/.test(cell) && shape("rect", { class: "pointed", ...box(cell.split(","), grid, 2) }),
        ...walks, // A fact must not hide the ways that cross its cell.
      ]);
    }
    if (truth) filled(truth, { role: "img", "aria-label": "The board with all that was hidden" }, []);
    this.put("seen", seen);
    this.put("truth", truth);
    this.node.querySelector(".legend").hidden = !seen || !turn || turn.automatic;
  }

  drawn({ width, height, shapes }) {
    const svg = filled(this.canvas.cloneNode(false), { width, height, viewBox: `0 0 ${width} ${height}` }, []);
    for (const number of shapes) svg.append(this.shapes[number].cloneNode(true));
    return svg;
  }

  // The list of facts has the same links, so the keyboard need not stop at these.
  factMark(fact, grid) {
    const area = box(fact.cell, grid, -2);
    const size = Math.min(grid.cell * 0.5, (1.35 * area.width) / fact.content.length);
    const centre = { x: area.x + area.width / 2, y: area.y + area.height / 2 + 0.35 * size };
    return shape(
      "a",
      { class: "fact", href: this.linkTo(fact.shown, fact.cell), tabindex: -1 },
      shape("title", {}, `${placeOf(fact)}: ${fact.words}, shown at turn ${fact.shown}`),
      shape("rect", area),
      shape("text", { ...centre, "font-size": size }, fact.content),
    );
  }

  showFacts(frame, facts) {
    const items = facts.map((fact) => {
      const often = ["once", "twice"][fact.changes - 1] ?? counted(fact.changes, "time");
      const changes = fact.changes ? `, overwritten ${often}` : "";
      const when = element("small", {}, `· turn ${fact.shown}${changes}`);
      const link = { href: this.linkTo(fact.shown, fact.cell) };
      return element("li", {}, element("a", link, `${placeOf(fact)} ${fact.words} `, when));
    });
    this.put("load", frame.load && `${facts.length} of ${frame.load} out of view`);
    this.put("facts", ...items);
  }

  showDiagnosis(frame, diagnosis) {
    const turnLink = (turn, text) => element("a", { href: this.linkTo(turn) }, text);
    const lostHere = [...this.replay.frames.entries()].filter(
      ([, later]) => frame.turn && later.diagnosis?.lost_at === frame.turn && later.turn !== frame.turn,
    );
    this.put(
      "losses",
      ...lostHere.flatMap(([place, { turn, diagnosis: { facts } }]) => [
        `${this.replay.turns[frame.turn - 1].memory ? "The write after this turn" : "This reply"} lost the fact about ${placeOf(facts[0])}, which `,
        element("a", { href: this.linkTo(turn, undefined, place) }, `turn ${turn}`),
        " needed. ",
      ]),
    );
    this.put(
      "diagnosis",
      diagnosis && element("p", {}, badge(diagnosis.cause), " ", diagnosis.lost_by && loserBadge(diagnosis.lost_by), " ", element("small", {}, diagnosis.meaning)),
      diagnosis && element("p", {}, diagnosis.story),
      diagnosis?.lost_at && element("p", {}, turnLink(diagnosis.lost_at, `Lost at turn ${diagnosis.lost_at}`)),
    );
    this.put("probes", ...(diagnosis?.probes ?? []).map(probeView));
  }

  showNotepad(notepad) {
    this.part("notepad").hidden = !notepad;
    const marks = { dropped: ["del"], added: ["ins"], cut: ["del", { class: "cut" }], same: ["span"] };
    for (const side of ["had", "wrote"]) {
      const stretches = (notepad?.[side] ?? []).map(([mark, text]) => element(marks[mark][0], marks[mark][1], text));
      this.put(side, ...(stretches.length ? stretches : [element("em", {}, "none")]));
    }
    this.put("remark", notepad?.remark);
  }
}

function scoreText({ score }) {
  return score === null ? "not scored" : `score ${score.toFixed(2)}`;
}

function walksOn(board) {
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();
  return [...board.querySelectorAll(`polyline[stroke="${colour("--played")}"], circle[fill="${colour("--better")}"]`)];
}

function box([row, col], grid, margin) {
  const side = grid.cell + 2 * margin;
  return { x: grid.x + col * grid.cell - margin, y: grid.y + row * grid.cell - margin, width: side, height: side, rx: 4 };
}

function probeView({ kind, turn, paragraph, tries }) {
  const outcome = (at) => badge(OUTCOMES[tries[at].outcome] ?? "blunder", tries[at].outcome);
  const outcomes = tries.map((_, at) => outcome(at));
  return element(
    "details",
    { class: "probe" },
    element("summary", {}, element("span", {}, kind === "search" ? `Quiz at turn ${turn}` : PROBES[kind]), ...outcomes),
    paragraph && element("pre", { class: "faint" }, paragraph),
    ...tries.map(({ reply }, at) => {
      const summary = element("summary", {}, `Try ${at + 1} `, outcome(at), element("small", {}, ` ${counted(reply.length, "character")}`));
      return element("details", reply.length > LONG_TRY ? {} : { open: "" }, summary, element("pre", { tabindex: 0 }, reply || "(empty)"));
    }),
  );
}
