// Where a page gets its episodes: a report from its own file, and the viewer from the server.

const PAGE_SIZE = Number(byId("episodes")?.dataset.pageSize);

const FILTERS = ["q", "start", ...(byId("episodes")?.dataset.filters.split(" ") ?? [])];

function embeddedSource({ runs, episodes }) {
  const counts = runs.map(([, count]) => count);

  async function unpack({ packed }) {
    const bytes = Uint8Array.from(atob(packed), (char) => char.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return new Response(stream).json();
  }

  async function says(episode, text) {
    episode.words ??= (await unpack(episode)).turns.map(wordsOf).join("\n");
    return patternOf([text]).test(episode.words);
  }

  // An id from the viewer ends otherwise than ours, so its run is the one that fits best.
  function placeOfRun(id, anchor) {
    const [, name, folder] = id.split("-");
    const named = Number(anchor.match(EPISODE_ANCHOR)?.[1] ?? 0);
    const fits = runs.map(([own], place) => 4 * own.startsWith(`${name}-`) + 2 * Boolean(anchor && place === named) + own.endsWith(`-${folder}`));
    const best = Math.max(...fits);
    return anchor || best >= 4 ? fits.indexOf(best) : -1;
  }

  function absence(run, number) {
    if (!(Number(number) < counts[run])) return "This report's runs have no such episode.";
    return (
      `Episode ${number} is not embedded in this report, which holds a sample. To add it, run ` +
      `\`phantom-gym report\` on the same runs with \`--episodes ${run ? `run-${run}-episode-${number}` : number}\`, ` +
      "or open them with `phantom-gym view`."
    );
  }

  return {
    isWhole: episodes.length === counts.reduce((sum, count) => sum + count, 0),

    async list({ q, start = 0, ...filters }) {
      const has = ({ tags }, [name, value]) => tags.some(([n, v]) => n === name && v === value);
      let found = episodes.filter((each) => Object.entries(filters).every((tag) => has(each, tag)));
      if (q) {
        const saying = await Promise.all(found.map((each) => says(each, q)));
        found = found.filter((_, at) => saying[at]);
      }
      return { total: found.length, rows: found.slice(start).slice(0, PAGE_SIZE).map((e) => e.row) };
    },

    async episode({ id, anchor = "" }) {
      const [, named = 0, number] = anchor.match(EPISODE_ANCHOR) ?? [];
      const run = id ? placeOfRun(id, anchor) : Number(named);
      const found = episodes.find(({ row }) => (id ? row.id === `${id.split("-")[0]}-${runs[run]?.[0]}` : row.anchor === anchor));
      if (!found) throw new Error(anchor ? absence(run, number) : "The episode that stood beside this one is not in this report.");
      return { row: found.row, replay: await unpack(found) };
    },

    async rivals(id) {
      const own = episodes.find(({ row }) => row.id === id);
      return { rows: episodes.filter((e) => e !== own && e.board === own.board).map((e) => e.row) };
    },
  };
}

function fetchedSource() {
  // The server reads a large run a part at a time, and says how far it has come.
  async function get(path, values = {}) {
    const query = new URLSearchParams([...new URLSearchParams(location.search)].filter(([name]) => name === "run"));
    for (const [name, value] of Object.entries(values)) if (value) query.append(name, value);
    for (let waited = false; ; waited = true) {
      const response = await fetch(`/api/${path}?${query}`).catch(() => {
        throw new Error("The viewer has stopped. Start `phantom-gym view` again, and this page goes on.");
      });
      const answer = await response.json();
      if (response.status !== 202) {
        if (answer.error) throw new Error(answer.error);
        if (waited) notify();
        return answer;
      }
      notify(answer.error);
    }
  }

  return {
    isLive: true,
    isWhole: true,
    get,
    list: (filters) => get("episodes", filters),
    episode: (named) => get("episode", named),
    rivals: (id) => get("rivals", { id }),
  };
}

const source = byId("embedded") ? embeddedSource(JSON.parse(byId("embedded").textContent)) : fetchedSource();
