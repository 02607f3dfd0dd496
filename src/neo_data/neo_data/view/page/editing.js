// Relabelling, deleting and restoring an episode. The page then loads anew, as numbers may change.
"use strict";

const CHOICES = {
  outcome: { "": "not marked", success: "success", failure: "failure" },
  verdict: { "": "as curation finds", keep: "keep", reject: "reject" },
};

async function sendEdit(number, request, text) {
  document.body.inert = true;
  try {
    const reply = await fetch(`edit/${number}`, {
      method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(request),
      referrerPolicy: "same-origin",
    }).catch(() => {
      throw new Error("neo view has stopped; start it again");
    });
    const { error, episode_index, notes } = await reply.json().catch(() => ({ error: reply.statusText }));
    if (error) throw new Error(error);
    const undo = request.action === "delete" && { number, hash: request.hash };
    sessionStorage.notice = JSON.stringify({ text: [text, ...notes].join(" "), undo });
    const episode = episode_index == null ? null : `${number}/${episode_index}`;
    history.replaceState(null, "", address({ episode, frame: null }));
    location.reload();
  } catch (error) {
    document.body.inert = false;
    showError(error);
  }
}

function restoreButton(number, hash, text) {
  return el("button", { onclick: () => sendEdit(number, { action: "restore", hash }, "Restored.") }, text);
}

function showNotice() {
  if (SAVED || !sessionStorage.notice) return;
  const { text, undo } = JSON.parse(sessionStorage.notice);
  sessionStorage.removeItem("notice");
  document.getElementById("errors").append(el("p", { className: "notice passing" }, text,
    undo && restoreButton(undo.number, undo.hash, "Undo")));
}

function labelField(name, value) {
  const choices = Object.hasOwn(CHOICES, name) && { [value]: value, ...CHOICES[name] };
  const field = choices
    ? el("select", { name }, Object.entries(choices)
      .map(([key, text]) => el("option", { value: key, selected: key === value }, text)))
    : el("input", { name, value, required: name === "task", autocomplete: "off" });
  return { name, field, shown: field.value, element: el("label", {}, name, field) };
}

function editor(id, { hash, task, labels }) {
  const [number, index] = id.split("/");
  if (!hash || !datasets[number].edits?.allowed) return null;
  const blank = { outcome: "", verdict: "", operator: "", scene: "", objects: "" };
  const fields = [["task", task], ...Object.entries({ ...blank, ...labels })]
    .map(([name, value]) => labelField(name, `${value}`));
  function save(event) {
    event.preventDefault();
    // Only what was changed here, so that a mark from the recorder meanwhile stays.
    const changed = fields.filter(({ field, shown }) => field.value !== shown);
    const { task, ...labels } = Object.fromEntries(changed.map(({ name, field }) => [name, field.value]));
    sendEdit(number, { action: "relabel", hash, task, labels }, "Saved.");
  }
  const remove = () => sendEdit(number, { action: "delete", hash },
    `Deleted episode ${index} (${task}). Any later ones have moved up.`);
  const card = el("details", {
    className: "card", id: "editor", open: sessionStorage.editing === "true",
    ontoggle: () => (sessionStorage.editing = card.open),
  }, el("summary", {}, "Edit"), el("form", { onsubmit: save }, fields.map(({ element }) => element),
    el("button", {}, "Save"), el("button", { type: "button", className: "danger", onclick: remove }, "Delete")));
  return card;
}

function bins() {
  const rows = datasets.flatMap(({ name, edits }, number) => (edits?.deleted ?? []).map((item) => el("tr", {},
    [`${datasets.length > 1 ? `${name} ` : ""}was ${item.episode_index}`, item.task, item.source,
      item.discarded ? "discarded at the recorder" : "", restoreButton(number, item.hash, "Restore")]
      .map((cell) => el("td", {}, cell)))));
  return rows.length > 0 && el("section", { className: "card", id: "deleted" }, el("h2", {}, "Deleted"),
    el("table", {}, el("tbody", {}, rows.slice(0, PAGE_ROWS))));
}
