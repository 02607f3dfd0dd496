// The cameras, fields and tracks of each hand.
"use strict";

const TRAIL_POINTS = 60, TRAIL_SPAN_M = 0.4;
let painters = [], laidOut = "";

const unknown = () => el("b", { className: "slow" }, "unknown");

function rate(stream) {
  if (!stream) return unknown();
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
    if (cameras[name]) image.src = `data:image/jpeg;base64,${cameras[name]}`;
    else image.removeAttribute("src");
    return rate(streams[name]);
  });
}

function fieldTile(name) {
  const canvas = el("canvas", { className: "field", width: 480, height: 270 });
  const colours = el("i"), scale = el("small");
  const figure = tile(`${name.split("/").pop()} force`, canvas, ({ fields, ramp }) => {
    const field = fields[name];
    if (field) canvas.height = Math.round(480 * field.shape[0] / field.shape[1]);
    if (field) drawField(canvas, field, field.shape, ramp);
    else canvas.getContext("2d").reset();
    scale.replaceChildren(field?.legend ?? "");
    if (!colours.style.background) colours.style.background = `linear-gradient(to right, ${ramp.map((rgb) => `rgb(${rgb})`)})`;
    return field?.net ?? unknown();
  });
  figure.append(el("figcaption", { className: "legend" }, colours, scale));
  return figure;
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
  return tile(`${side} tracking`, canvas, ({ hands, streams, complaints }) => {
    const { xyz_m, width_m } = hands[side], name = `${side}/pose`;
    const isTracked = streams[name] && streams[name].problem !== "silent" && !complaints[name];
    if (xyz_m && points.push(xyz_m) > TRAIL_POINTS) points.shift();
    const pen = drawTrail(canvas, points, isTracked);
    pen.font = "24px sans-serif";
    if (xyz_m) pen.fillText(`${xyz_m.map((it) => it.toFixed(2)).join(", ")} m`, 12, 32);
    if (width_m != null) pen.fillText(`gripper ${(1e3 * width_m).toFixed(0)} mm`, 12, 256);
    if (!streams[name]) return unknown();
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
  if (others.length) cards.push(div("card others", others.map(cameraTile)));
  document.querySelector("main").replaceChildren(...cards);
}

// The rig may be started again as another, with other tiles.
function showTiles(now) {
  const names = JSON.stringify([now.cameras, now.fields, now.hands].map(Object.keys));
  if (names !== laidOut) {
    [painters, laidOut] = [[], names];
    layOut(now);
  }
  painters.forEach((paint) => paint(now));
}
