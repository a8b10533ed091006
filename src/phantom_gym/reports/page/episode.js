// The episode screen: one transcript or two side by side, the keys, and the address of each turn.

const EPISODE_ANCHOR = /^(?:run-(\d+)-)?episode-(\d+)$/;

const episodeScreen = {
  transcripts: [],
  place: 0,
  values: {},

  get main() {
    return this.transcripts[0];
  },

  get last() {
    return Math.max(...this.transcripts.map((transcript) => transcript.last));
  },

  // Raises an error that names the cause if the address opens nothing.
  async open(anchor, values, isStillWanted) {
    const ids = [values.id, values.vs].filter(Boolean);
    // An episode that was closed may since have been diagnosed, or played again.
    if (!values.id || byId("episode-screen").hidden || ids.join() !== this.transcripts.map(({ row }) => row.id).join()) {
      const around = [values.call, values.turn].find((number) => /^\d{1,9}$/.test(number));
      const named = [{ id: values.id, anchor, around }, ...(values.vs ? [{ id: values.vs, around }] : [])];
      const episodes = await Promise.all(named.map((each) => source.episode(each)));
      if (!isStillWanted()) return false;
      this.build(episodes);
    }
    const place = this.find(values);
    if (place < 0) {
      const turns = counted(this.main.replay.turns.length, "turn");
      throw new Error(`This address names a turn that its episode lacks: the episode has ${turns}.`);
    }
    this.values = { vs: this.transcripts[1]?.row.id, q: values.q };
    this.show(place, values.cell);
    return true;
  },

  build(episodes) {
    this.transcripts = episodes.map((episode) => {
      const linkTo = (turn, cell, call) => {
        const place = call ?? episode.replay.frames.findIndex((frame) => frame.turn === Number(turn));
        return this.addressOf(Math.max(0, place), cell?.join());
      };
      return new Transcript(episode, linkTo, (place) => this.show(place));
    });
    const { row } = this.main;
    const number = row.anchor.match(EPISODE_ANCHOR)[2];
    byId("episode-title").replaceChildren(`${row.scenario} `, element("small", {}, `seed ${row.seed} · episode ${number}`));
    byId("viewer").replaceChildren(...this.transcripts.map(({ node }) => node));
    byId("viewer").dataset.episode = row.anchor;
    const parting = this.parting();
    const turn = this.main.replay.frames[parting]?.turn;
    byId("parting").hidden = episodes.length < 2;
    byId("parting").textContent =
      parting === undefined
        ? "These two made the same moves from start to end."
        : `These two part at ${turn ? `turn ${turn}` : "the first one's end"}, after ${counted(parting, "identical call")}.`;
    this.offerRivals(episodes.slice(1).map((episode) => episode.row));
  },

  async offerRivals(shown) {
    const { row } = this.main;
    const option = (other) => {
      const where = [other.run !== row.run && !other.player.includes(other.run) && other.run, other.rollout && `rollout ${other.rollout}`];
      return new Option([other.player, ...where, spaced(other.status)].filter(Boolean).join(", "), other.id);
    };
    for (let answer = { rows: shown, more: true }; this.main.row === row; ) {
      const rows = new Map([...shown, ...answer.rows].map((other) => [other.id, other]));
      byId("rival").replaceChildren(new Option("no one", ""), ...[...rows.values()].map(option));
      byId("rival").value = shown[0]?.id ?? "";
      byId("rival").disabled = !rows.size && !answer.more;
      if (!answer.more) return;
      answer = await source.rivals(row.id).catch(() => ({ rows: [] }));
    }
  },

  // The first frame in which two players' calls differ.
  parting() {
    const [ours, theirs] = this.transcripts.map(({ replay }) => replay.frames);
    const place = theirs ? ours.findIndex((frame, at) => frame.call !== theirs[at]?.call) : -1;
    return place < 0 ? undefined : place;
  },

  // The frame that an address asks for, or -1. Without a turn it is the most telling one.
  find({ turn, call, verdict, diagnosis, missed, q }) {
    const { frames, turns, focus } = this.main.replay;
    const causesOf = (frame) => [frame.diagnosis?.cause, frame.diagnosis?.lost_by, ...frame.missed];
    if (call) return /^\d+$/.test(call) && call <= this.last ? call - 1 : -1;
    if (turn === "end") return this.last;
    if (turn) {
      const own = frames.filter((frame) => String(frame.turn) === turn);
      return frames.indexOf(own.find((frame) => diagnosis && causesOf(frame).includes(diagnosis)) ?? own[0]);
    }
    if (this.transcripts.length > 1) return this.parting() ?? 0;
    const fits = (frame) =>
      frame.turn &&
      (!verdict || frame.verdict === verdict) &&
      (!diagnosis || causesOf(frame).includes(diagnosis)) &&
      (!missed || frame.missed.includes(missed)) &&
      (!q || patternOf([q]).test(wordsOf(turns[frame.turn - 1])));
    const isSought = (verdict || diagnosis || missed || q) && frames.some(fits);
    return fits(frames[focus]) || !isSought ? focus : frames.findIndex(fits);
  },

  addressOf(place, cell) {
    const { row, replay } = this.main;
    const turn = replay.frames[place]?.turn;
    const opensTurn = turn && replay.frames[place - 1]?.turn !== turn;
    const when = place === this.last ? { turn: "end" } : { turn, call: !opensTurn && place + 1 };
    return address(row.anchor, { id: row.id, ...when, ...this.values, cell });
  },

  show(wanted, cell) {
    const place = (this.place = Math.max(0, Math.min(this.last, wanted)));
    for (const transcript of this.transcripts) {
      transcript.show(place, { cell, sought: this.values.q });
      if (source.isLive && transcript.isPartial) this.drawAround(transcript);
    }
    const { frame, replay } = this.transcripts.find((each) => each.frame.turn) ?? this.main;
    const calls = replay.frames.length - 1;
    const call = calls === replay.turns.length ? "" : `, call ${place + 1} of ${calls}`;
    byId("position").textContent = frame.turn ? `Turn ${frame.turn} of ${replay.turns.length}${call}` : "The end";
    byId("verdicts-now").replaceChildren(...this.transcripts.map((transcript) => transcript.badge()));
    for (const button of document.querySelectorAll("#toolbar [data-key]")) {
      const target = this.targets[button.dataset.key]();
      button.ariaDisabled = target === undefined || target === place || target < 0 || target > this.last;
      button.hidden = target === undefined && "ds".includes(button.dataset.key);
    }
    this.showNeighbours();
    replaceAddress(this.addressOf(place, cell));
  },

  showNeighbours() {
    for (const [key, step] of [["p", -1], ["n", 1]]) {
      document.querySelector(`[data-key=${key}]`).hidden = !episodeList.hasNeighbour(this.main.row, step);
    }
  },

  // A very long game comes with the pictures, or the whole turns, near one call only.
  async drawAround(transcript) {
    if (transcript.isDrawing) return;
    transcript.isDrawing = true;
    try {
      transcript.use((await source.episode({ id: transcript.row.id, around: this.place })).replay);
      transcript.isDrawing = false;
      if (this.transcripts.includes(transcript) && !byId("episode-screen").hidden) this.show(this.place);
    } catch (error) {
      notify(error.message);
    }
  },

  // The nearest mistake of either player in a direction, going round at the ends.
  nextMistake(direction) {
    const mistakes = byId("viewer").dataset.mistakes.split(" ");
    const found = this.transcripts
      .flatMap(({ replay }) => replay.frames.flatMap((frame, at) => (mistakes.includes(frame.verdict) ? [at] : [])))
      .sort((first, second) => (first - second) * direction);
    return found.find((at) => (at - this.place) * direction > 0) ?? found[0];
  },

  targets: {
    ArrowLeft: () => episodeScreen.place - 1,
    ArrowRight: () => episodeScreen.place + 1,
    Home: () => 0,
    End: () => episodeScreen.last,
    m: () => episodeScreen.nextMistake(1),
    M: () => episodeScreen.nextMistake(-1),
    d: () => episodeScreen.main.replay.decisive ?? undefined,
    s: () => episodeScreen.parting(),
  },

  // Says whether the key has a meaning here.
  press(key) {
    if (Object.hasOwn(this.targets, key)) this.show(this.targets[key]() ?? this.place);
    else if (key === "n" || key === "p") episodeList.openNeighbour(this.main.row, key === "n" ? 1 : -1);
    else if (key === "Escape") location.hash = runScreen.left ? runScreen.left.hash || "#" : "#episodes";
    else return false;
    return true;
  },

  listen() {
    for (const button of document.querySelectorAll("[data-key]")) {
      button.onclick = () => this.press(button.dataset.key);
    }
    byId("rival").onchange = ({ target }) => {
      location.hash = address(this.main.row.anchor, { id: this.main.row.id, vs: target.value });
    };
    document.addEventListener("keydown", (event) => {
      const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select, input");
      if (!byId("episode-screen").hidden && !isTaken && this.press(event.key)) event.preventDefault();
    });
  },
};
