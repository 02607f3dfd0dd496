// The rig as it is now. It asks again when it has drawn, so a slow browser gets fewer frames.
"use strict";

const PERIOD_MS = 100, TRAIL_POINTS = 60, TRAIL_SPAN_M = 0.4;
const byId = (id) => document.getElementById(id);
const painters = [];
let keys = [];

function rate(stream) {
  if (!stream) return "";
  const className = { silent: "bad", slow: "slow" }[stream.problem] ?? "";
  return el("b", { className }, `${stream.hz.toFixed(0)} of ${stream.of} Hz ${stream.problem}`);
}

// `paint` draws the picture, and returns what its caption says.
function tile(name, picture, paint) {
  const said = el("small");
  painters.push((now) => said.replaceChildren(paint(now)));
  return el("figure", {}, picture, el("figcaption", {}, el("span", {}, name), said));
}

function cameraTile(name) {
  const image = el("img", { alt: "" });
  return tile(name, image, ({ cameras, streams }) => {
    image.classList.toggle("waiting", !cameras[name]);
    if (cameras[name]) image.src = `data:image/jpeg;base64,${cameras[name]}`;
    return rate(streams[name]);
  });
}

function fieldTile(name) {
  const canvas = el("canvas", { className: "field", width: 480, height: 270 });
  const colours = el("i"), scale = el("small");
  return tile([colours, scale], canvas, ({ fields, ramp }) => {
    const field = fields[name];
    if (field) canvas.height = Math.round(480 * field.shape[0] / field.shape[1]);
    drawField(canvas, field ?? { invalid: true }, field?.shape ?? [], ramp);
    if (field) scale.replaceChildren(field.legend);
    if (!colours.style.background) colours.style.background = `linear-gradient(to right, ${ramp.map((rgb) => `rgb(${rgb})`)})`;
    return field?.net ?? "";
  });
}

// The tool's last seconds from above, around where they are on average.
function drawTrail(canvas, points, isTracked) {
  const pen = canvas.getContext("2d"), { width, height } = canvas;
  const style = getComputedStyle(document.body), colour = (name) => style.getPropertyValue(name);
  pen.fillStyle = colour(isTracked ? "--page" : "--reject");
  pen.fillRect(0, 0, width, height);
  const middle = [0, 1].map((axis) => points.reduce((sum, p) => sum + p[axis], 0) / points.length);
  const scale = height / TRAIL_SPAN_M;
  const place = ([x, y]) => [width / 2 + (x - middle[0]) * scale, height / 2 - (y - middle[1]) * scale];
  Object.assign(pen, { strokeStyle: colour("--accent"), fillStyle: colour("--text"), lineWidth: 3 });
  pen.beginPath();
  points.forEach((point) => pen.lineTo(...place(point)));
  pen.stroke();
  pen.beginPath();
  if (points.length) pen.arc(...place(points.at(-1)), 7, 0, 2 * Math.PI);
  pen.fill();
  return pen;
}

function trackingTile(side) {
  const canvas = el("canvas", { className: "field trail", width: 480, height: 270 }), points = [];
  return tile("tracking", canvas, ({ hands, streams, complaints }) => {
    const { xyz_m, width_m } = hands[side], name = `${side}/pose`;
    const isTracked = streams[name] && streams[name].problem !== "silent" && !complaints[name];
    if (xyz_m && points.push(xyz_m) > TRAIL_POINTS) points.shift();
    const pen = drawTrail(canvas, points, isTracked);
    pen.font = "24px sans-serif";
    if (xyz_m) pen.fillText(`${xyz_m.map((it) => it.toFixed(2)).join(", ")} m`, 12, 32);
    if (width_m != null) pen.fillText(`gripper ${(1e3 * width_m).toFixed(0)} mm`, 12, 256);
    return el("b", { className: isTracked ? "" : "bad" }, isTracked ? "tracked" : "LOST");
  });
}

function layOut({ cameras, fields, hands }) {
  const card = (...tiles) => div("card hand", ...tiles);
  const own = (all, side) => Object.keys(all).filter((name) => name.startsWith(`${side}/`));
  const others = Object.keys(cameras).filter((name) => !name.includes("/"));
  const cards = Object.keys(hands).map((side) => {
    const tracking = trackingTile(side);
    tracking.style.gridColumn = 1;
    return card(own(cameras, side).map(cameraTile), tracking, own(fields, side).map(fieldTile));
  });
  document.querySelector("main").replaceChildren(...cards, ...others.map((it) => card(cameraTile(it))));
}

const stateBox = (state, clock = "") =>
  el("div", { id: "state", className: state.toLowerCase().replace(" ", "-") }, `${state} ${clock}`);

function head({ state, clock, task, labels, count, good, goal, disk, is_disk_low }) {
  const facts = Object.entries(labels).map(([name, text]) => `${name}: ${text}`).join(" · ");
  return [
    stateBox(state, clock),
    el("div", {}, el("h1", {}, task), el("small", {}, facts)),
    el("div", { id: "count" }, count, goal && el("progress", { max: goal, value: good })),
    el("div", { id: "disk", className: is_disk_low ? "bad" : "" }, disk),
  ];
}

function last(take) {
  if (!take) return [el("small", {}, "No take yet")];
  const arms = Object.entries(take.arms).map(([arm, can]) => {
    const [mark, kind] = can == null ? ["…", ""] : can ? ["✓", "yes"] : ["✗", "no"];
    return el("span", { className: `chip ${kind}` }, `${mark} ${arm}`);
  });
  const facts = `${take.name}, ${duration(take.seconds)}, ${take.outcome || "unmarked"}`;
  const reasons = take.reasons.slice(0, 2).map((text) => el("p", {}, text));
  return [badge(take.verdict), div("", el("small", {}, facts), reasons), div("arms", arms)];
}

function show(now) {
  if (!painters.length) layOut(now);
  keys = now.keys;
  painters.forEach((paint) => paint(now));
  byId("head").replaceChildren(...head(now));
  byId("last").replaceChildren(...last(now.last));
  const refusals = now.refusal ? [el("p", { className: "refusal" }, now.refusal)] : [];
  byId("problems").replaceChildren(...refusals, ...now.problems.map((text) => el("p", {}, text)));
  const rates = Object.entries(now.streams).filter(([name]) => !(name in now.cameras));
  byId("foot").replaceChildren(
    ...rates.map(([name, stream]) => el("span", { className: "chip" }, `${name} `, rate(stream))),
    el("p", {}, now.help.replace("\n", "   ").replace(/ +q: quit/, "")));
}

async function refresh() {
  const began = performance.now();
  if (!document.hidden) {
    const now = await fetch("data/state").then((reply) => reply.json()).catch(() => null);
    document.body.classList.toggle("gone", !now);
    if (now) show(now);
    else byId("head").replaceChildren(stateBox("NO CONSOLE"), "neo record has stopped; its next run has another address");
  }
  setTimeout(refresh, Math.max(PERIOD_MS - (performance.now() - began), 10));
}

// A pedal types into whichever window is in front.
addEventListener("keydown", (event) => {
  const key = event.key === "Enter" ? "\n" : event.key.toLowerCase();
  if (!keys.includes(key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  const headers = { "Content-Type": "application/json" };
  if (!event.repeat) fetch("data/key", { method: "POST", headers, body: JSON.stringify(key) });
});

refresh();
