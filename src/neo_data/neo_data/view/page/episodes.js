// The list of all episodes, and the part of it that the filters leave.
"use strict";

const FACETS = {
  verdict: "Verdicts", faults: "Findings", embodiment: "Embodiments", task: "Tasks",
  objects: "Objects", scene: "Scenes", operator: "Operators", outcome: "Outcomes", dataset: "Datasets",
};
const SEVERITY = { keep: 1, repair: 2, reject: 3 };
const ORDERS = {
  episode: (a, b) => a.number - b.number || a.index - b.index,
  task: (a, b) => (a.task < b.task ? -1 : +(a.task > b.task)),
  duration: (a, b) => a.seconds - b.seconds,
  verdict: (a, b) => (SEVERITY[b.verdict] ?? 0) - (SEVERITY[a.verdict] ?? 0),
};

let datasets = [];
let episodes = [];

const valuesOf = (episode, facet) => [episode[facet] ?? []].flat();

// Labels and verdicts take longer than the list, and are added to it as they come.
async function loadEpisodes(changed) {
  ({ datasets } = await load("overview"));
  const groups = datasets.map(({ name, embodiment, indices, durations_s, tasks }, number) =>
    indices.map((index, i) => ({
      id: `${number}/${index}`, number, index, embodiment,
      dataset: name, seconds: durations_s[i], task: tasks[i],
    })));
  episodes = groups.flat();
  await Promise.all(datasets.map(async (dataset, number) => {
    dataset.edits = await load(`${number}/edits`).catch((error) => showError(error, "lasting"));
  }));
  for (const part of ["labels", "verdicts"]) complete(groups, part, changed);
}

async function complete(groups, part, changed) {
  for (const [number, group] of groups.entries()) {
    await load(`${number}/${part}`)
      .then((rows) => rows.forEach((row, i) => Object.assign(group[i], row)))
      .catch((error) => showError(error, "lasting"));
    changed();
  }
}

function selection() {
  const { q = "", sort = "episode", down, from, to, ...chosen } = state();
  const words = q.toLowerCase().split(/\s+/).filter(Boolean);
  const facets = Object.keys(FACETS).filter((facet) => facet in chosen);
  const says = (episode) => {
    const text = Object.keys(FACETS).map((facet) => episode[facet] ?? "").join(" ").toLowerCase();
    return words.every((word) => text.includes(word) || word === `${episode.index}`);
  };
  const order = Object.hasOwn(ORDERS, sort) ? ORDERS[sort] : ORDERS.episode;
  return episodes
    .filter((episode) => facets.every((facet) => valuesOf(episode, facet).includes(chosen[facet])))
    .filter((episode) => from == null || (episode.seconds >= +from && episode.seconds < +to))
    .filter((episode) => !words.length || says(episode))
    .sort((a, b) => (down ? order(b, a) : order(a, b)));
}
