// The list of episodes, with its filters. The filters are the values of the address `#episodes?`.

const episodeList = {
  filters: history.state?.filters ?? {},
  rows: [],
  total: 0,
  asked: 0,

  get start() {
    return Number(this.filters.start) || 0;
  },

  controls: () => [...document.querySelectorAll("#filters [name]")],

  async load(filters = this.filters) {
    this.filters = Object.fromEntries(Object.entries(filters).filter(([name, value]) => value && FILTERS.includes(name)));
    // A bad `start` has no control that could remove it, so it would stay for every later list.
    if (!/^\d{1,9}$/.test(this.filters.start)) delete this.filters.start;
    this.showFilters();
    const asked = ++this.asked;
    byId("list").ariaBusy = true;
    const { total, rows } = await source.list(this.filters);
    if (asked !== this.asked) return;
    const isSame = JSON.stringify([rows, this.filters]) === this.drawn;
    Object.assign(this, { total, rows, drawn: JSON.stringify([rows, this.filters]) });
    if (!isSame) byId("list").tBodies[0].replaceChildren(...rows.map((row) => this.rowView(row)));
    byId("list").ariaBusy = false;
    byId("list").hidden = !rows.length;
    const noun = source.isWhole ? "episode" : "embedded episode";
    const range = total > rows.length && rows.length ? `${this.start + 1} to ${this.start + rows.length} of ` : "";
    byId("found").textContent = total ? range + counted(total, noun) : `No ${noun} matches.`;
    byId("earlier").ariaDisabled = !this.start;
    byId("later").ariaDisabled = this.start + PAGE_SIZE >= total;
    byId("later").parentElement.hidden = total <= PAGE_SIZE && !this.start;
  },

  change(changes) {
    const filters = { ...this.filters, start: 0, ...changes };
    const loading = this.load(filters).catch((error) => notify(error.message));
    replaceAddress(address("episodes", this.filters));
    return loading;
  },

  showFilters() {
    const menus = JSON.parse(byId("about")?.dataset.menus ?? "{}");
    for (const control of this.controls()) {
      const value = this.filters[control.name] ?? "";
      if (control.tagName === "SELECT") {
        const values = [...new Set(["", ...(menus[control.name] ?? []), value])];
        if (values.join() !== [...control.options].map((option) => option.value).join()) {
          const words = (text) => (["player", "scenario"].includes(control.name) ? text : spaced(text));
          control.replaceChildren(...values.map((each) => new Option(words(each) || "any", each)));
        }
        control.parentElement.hidden = values.length < 2;
      }
      if (control.tagName === "SELECT" || control !== document.activeElement || !value) control.value = value;
    }
    const own = ["start", ...this.controls().map((control) => control.name)];
    const others = Object.entries(this.filters).filter(([name]) => !own.includes(name));
    byId("chips").replaceChildren(
      ...others.map(([name, value]) => {
        const chip = element("button", { class: "chip", title: "Remove this filter" }, `${name}: ${value} ×`);
        chip.onclick = () => this.change({ [name]: "" });
        return chip;
      }),
    );
    byId("clear").hidden = Object.keys(this.filters).every((name) => name === "start");
  },

  // It opens at the first turn that fits the filters.
  addressOf(row) {
    const { verdict, diagnosis, missed, q } = this.filters;
    return address(row.anchor, { id: row.id, verdict, diagnosis, missed, q });
  },

  rowView(row) {
    const number = row.anchor.match(EPISODE_ANCHOR)[2];
    const link = element("a", { href: this.addressOf(row), "aria-label": `Episode ${number}` }, number);
    const tally = (tone, text) => element("span", { class: "tally", "data-tone": tone }, element("span", { class: "swatch" }), text);
    const mistakes = Object.entries(row.mistakes).map(([verdict, count]) => tally(verdict, `${count} × ${verdict}`));
    const causes = row.diagnosed.map((cause) => badge(cause));
    const cause = row.cause !== row.status && row.cause;
    const cell = (kind, ...content) => element("td", { class: kind }, ...content);
    const view = element(
      "tr",
      {},
      element("th", { class: "name", scope: "row" }, link),
      cell("name", row.player),
      cell("name", row.scenario),
      cell("extra", row.seed, row.rollout && element("small", {}, ` rollout ${row.rollout}`)),
      cell("result", statusBadge(row.status), cause && element("small", {}, ` ${spaced(cause)}`)),
      cell("", row.score?.toFixed(2) ?? "–"),
      cell("extra", String(row.turns)),
      cell("name extra", ...mistakes, ...causes),
    );
    view.onclick = ({ target }) => target === link || getSelection().toString() || link.click();
    return view;
  },

  hasNeighbour(row, step) {
    const at = this.rows.findIndex(({ id }) => id === row.id);
    return at >= 0 && this.start + at + step >= 0 && this.start + at + step < this.total;
  },

  async openNeighbour(row, step) {
    if (!this.hasNeighbour(row, step)) return;
    const wanted = this.start + this.rows.findIndex(({ id }) => id === row.id) + step;
    if (!this.rows[wanted - this.start]) await this.load({ ...this.filters, start: wanted - (wanted % PAGE_SIZE) });
    location.hash = this.addressOf(this.rows[wanted - this.start]);
  },

  listen() {
    let typing;
    for (const control of this.controls()) {
      control.oninput = () => {
        clearTimeout(typing);
        typing = setTimeout(() => this.change({ [control.name]: control.value }), control.name === "q" ? 200 : 0);
      };
    }
    for (const [id, step] of [["earlier", -PAGE_SIZE], ["later", PAGE_SIZE]]) {
      byId(id).onclick = () => byId(id).ariaDisabled === "true" || this.change({ start: Math.max(0, this.start + step) });
    }
  },
};
