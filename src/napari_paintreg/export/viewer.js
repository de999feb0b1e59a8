"use strict";
// Places are in pixels of the reference, from its corner. `view.zoom` is the screen's px for one of them.
const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId("content").textContent);
const canvas = document.querySelector("canvas"), pen = canvas.getContext("2d", { alpha: false });
const KEPT_TILES = 300, GRIP = 22, MOST_ENLARGED = 8;
const view = { x: 0, y: 0, zoom: 1, curtain: 0.5 }, tiles = new Map(), fingers = new Map();
const sides = [byId("left"), byId("right")];
let due = false, holdsCurtain = false, travelled = 0;

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const width = () => canvas.clientWidth, height = () => canvas.clientHeight;
const toScreen = (x, y) => [(x - view.x) * view.zoom + width() / 2, (y - view.y) * view.zoom * content.aspect + height() / 2];
const toPainting = (x, y) => [(x - width() / 2) / view.zoom + view.x, (y - height() / 2) / view.zoom / content.aspect + view.y];
const divided = () => sides[0].selectedIndex !== sides[1].selectedIndex;

function redraw() {
  if (!due) requestAnimationFrame(draw);
  due = true;
}

// The tile if it has arrived. One that is `wanted` is sent for, and those unseen for longest are let go.
function tile(name, wanted) {
  let image = tiles.get(name);
  if (!image && wanted) {
    image = new Image();
    image.onload = () => image.decode().catch(() => {}).then(() => { image.ready = true; redraw(); });
    image.onerror = () => { byId("missing").hidden = false; };
    image.src = content.tiles ? content.tiles[name] : `tiles/${name}.jpg`;
  }
  if (!image) return null;
  tiles.delete(name);
  tiles.set(name, image);
  if (tiles.size > KEPT_TILES) tiles.delete(tiles.keys().next().value);
  return image.ready ? image : null;
}

// Where a tile has not arrived, its part of a coarser one stands in.
function drawLayer(number, from, to) {
  const layer = content.layers[number], ratio = devicePixelRatio, side = content.tile;
  const level = clamp(Math.floor(0.2 - Math.log2(view.zoom * ratio * layer.pixel)), 0, layer.depth);
  const pixel = layer.pixel * 2 ** level, size = layer.size.map((length) => Math.ceil(length / 2 ** level));
  const [first, last] = [toPainting(from, 0), toPainting(to, height())].map((corner) =>
    corner.map((place, axis) => Math.floor((place - layer.origin[axis]) / pixel / side)));
  const onDevice = (x, y) => toScreen(layer.origin[0] + x * pixel, layer.origin[1] + y * pixel).map((one) => Math.round(one * ratio));
  pen.save();
  pen.resetTransform();
  pen.beginPath();
  pen.rect(Math.round(from * ratio), 0, Math.round((to - from) * ratio), canvas.height);
  pen.clip();
  tile(`${number}/${layer.depth}/0_0`, true);
  for (let row = Math.max(0, first[1]); row <= last[1] && row * side < size[1]; row++) {
    for (let column = Math.max(0, first[0]); column <= last[0] && column * side < size[0]; column++) {
      const x = column * side, y = row * side, across = Math.min(side, size[0] - x), down = Math.min(side, size[1] - y);
      const [left, top] = onDevice(x, y), [right, bottom] = onDevice(x + across, y + down);
      for (let up = 0; level + up <= layer.depth; up++) {
        const image = tile(`${number}/${level + up}/${column >> up}_${row >> up}`, up === 0), part = 2 ** up;
        if (!image) continue;
        pen.drawImage(image, (x / part) % side, (y / part) % side, across / part, down / part, left, top, right - left, bottom - top);
        break;
      }
    }
  }
  pen.restore();
}

function label(text, x, y, align = "left") {
  const long = pen.measureText(text).width + 10, left = align === "left" ? x : x - long;
  pen.fillStyle = "#000b";
  pen.fillRect(left, y - 10, long, 20);
  pen.fillStyle = "#fff";
  pen.fillText(text, left + 5, y + 5);
}

function drawMarks() {
  pen.save();
  pen.translate(...toScreen(0, 0));
  pen.scale(view.zoom, view.zoom * content.aspect);
  pen.lineWidth = 1.5 / view.zoom;
  for (const mark of content.marks) {
    pen.strokeStyle = mark.colour;
    pen.fillStyle = mark.colour + "55";
    if (mark.filled) pen.fill(mark.outline, "evenodd");
    pen.stroke(mark.outline);
  }
  pen.restore();
  for (const mark of content.marks.filter((one) => one.label)) {
    const [x, y] = toScreen(...mark.at);
    pen.beginPath();
    pen.arc(x, y, 4, 0, 2 * Math.PI);
    pen.fillStyle = "#fff";
    pen.strokeStyle = "#000";
    pen.fill();
    pen.stroke();
    label(mark.label, x + 7, y - 10);
  }
}

function drawScale() {
  const perPx = (content.mmPerPx || 1) / view.zoom, most = perPx * Math.min(160, width() / 3);
  const power = 10 ** Math.floor(Math.log10(most)), length = power * [5, 2, 1].find((step) => step * power <= most * 1.000001);
  const words = `${Number(length.toPrecision(1))} ${content.mmPerPx ? "mm" : "px"}`;
  pen.fillStyle = "#000b";
  pen.fillRect(10, height() - 22, length / perPx + 10, 12);
  label(words, 10, height() - 32);
  pen.fillRect(15, height() - 18, length / perPx, 4);
  canvas.dataset.scale = words;
}

function draw() {
  due = false;
  const ratio = devicePixelRatio, edge = divided() ? view.curtain * width() : width();
  const [across, down] = [Math.round(width() * ratio), Math.round(height() * ratio)];
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  pen.setTransform(ratio, 0, 0, ratio, 0, 0);
  pen.font = "14px system-ui, sans-serif";
  pen.fillStyle = "#000";
  pen.fillRect(0, 0, width(), height());
  drawLayer(sides[0].selectedIndex, 0, edge);
  if (divided()) drawLayer(sides[1].selectedIndex, edge, width());
  if (byId("marked").checked) drawMarks();
  label(sides[0].value, 10, 20);
  if (divided()) {
    label(sides[1].value, width() - 10, 20, "right");
    pen.fillRect(edge - 1, 0, 2, height());
    pen.fillRect(edge - 6, height() / 2 - GRIP, 12, 2 * GRIP);
  }
  drawScale();
}

function wholeZoom() {
  const [left, top, right, bottom] = content.box;
  return Math.min(width() / (right - left), height() / (bottom - top) / content.aspect);
}

// Bring a place of the painting under a point of the screen.
function put(place, x, y, zoom = view.zoom) {
  const [left, top, right, bottom] = content.box, finest = Math.min(...content.layers.map((layer) => layer.pixel));
  view.zoom = clamp(zoom, wholeZoom() / 2, Math.max(wholeZoom(), MOST_ENLARGED / finest));
  view.x = clamp(place[0] - (x - width() / 2) / view.zoom, left, right);
  view.y = clamp(place[1] - (y - height() / 2) / view.zoom / content.aspect, top, bottom);
  redraw();
}

const zoomBy = (factor, x = width() / 2, y = height() / 2) => put(toPainting(x, y), x, y, view.zoom * factor);

function fit() {
  const [left, top, right, bottom] = content.box;
  put([(left + right) / 2, (top + bottom) / 2], width() / 2, height() / 2, wholeZoom());
}

function choose(mark) {
  for (const one of content.marks) one.button?.classList.toggle("chosen", one === mark);
  mark?.button.scrollIntoView({ block: "nearest" });
}

// The middle of the fingers, and how far the first two are apart.
function hand() {
  const [a, b = a] = [...fingers.values()];
  return { x: (a[0] + b[0]) / 2, y: (a[1] + b[1]) / 2, span: Math.hypot(a[0] - b[0], a[1] - b[1]) || 1 };
}

const atCurtain = (event) => divided() && Math.abs(event.offsetX - view.curtain * width()) < GRIP;

canvas.onpointerdown = (event) => {
  canvas.setPointerCapture(event.pointerId);
  fingers.set(event.pointerId, [event.offsetX, event.offsetY]);
  holdsCurtain = fingers.size === 1 && atCurtain(event);
  travelled = 0;
};
canvas.onpointermove = (event) => {
  canvas.style.cursor = atCurtain(event) ? "ew-resize" : "";
  if (!fingers.has(event.pointerId)) return;
  const before = hand();
  fingers.set(event.pointerId, [event.offsetX, event.offsetY]);
  const now = hand();
  travelled += Math.hypot(now.x - before.x, now.y - before.y);
  if (holdsCurtain) view.curtain = clamp(now.x / width(), 0, 1);
  else put(toPainting(before.x, before.y), now.x, now.y, (view.zoom * now.span) / before.span);
  redraw();
};
canvas.onpointerup = canvas.onpointercancel = (event) => {
  fingers.delete(event.pointerId);
  const near = (mark) => Math.hypot(toScreen(...mark.at)[0] - event.offsetX, toScreen(...mark.at)[1] - event.offsetY) < 1.5 * GRIP;
  if (travelled < 5) choose(content.marks.find((mark) => mark.button && near(mark)));
};
canvas.addEventListener("wheel", (event) => {
  event.preventDefault();
  const px = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
  zoomBy(Math.exp(-clamp(px, -300, 300) / 400), event.offsetX, event.offsetY);
}, { passive: false });
canvas.ondblclick = (event) => zoomBy(2, event.offsetX, event.offsetY);
canvas.onkeydown = (event) => {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (step) put([view.x, view.y], width() / 2 - 80 * step[0], height() / 2 - 80 * step[1]);
  else zoomBy({ "+": 1.5, "=": 1.5, "-": 1 / 1.5 }[event.key] || 1);
};
byId("in").onclick = () => zoomBy(1.5);
byId("out").onclick = () => zoomBy(1 / 1.5);
byId("fit").onclick = fit;
byId("marked").onchange = redraw;

sides.forEach((side, number) => {
  for (const layer of content.layers) side.add(new Option(layer.name));
  side.selectedIndex = Math.min(number, content.layers.length - 1);
  side.onchange = () => {
    side.nextElementSibling.textContent = content.layers[side.selectedIndex].remark;
    redraw();
  };
  side.onchange();
});
for (const mark of content.marks) {
  mark.outline = new Path2D(mark.path);
  if (!mark.label && !mark.words) continue;
  mark.button = byId("notes").appendChild(document.createElement("button"));
  mark.button.textContent = [mark.label, mark.words].filter(Boolean).join(". ");
  mark.button.onclick = () => {
    choose(mark);
    put(mark.at, width() / 2 - 2 * GRIP, height() / 2, Math.max(view.zoom, 1));
  };
}
new ResizeObserver(redraw).observe(canvas);
fit();
