// Draws lanes and the time axis on canvases.
/* global firstAbove */
/* exported Pane, View, drawAxis, readColours */

const GUTTER = 112; // pixels for the lanes' titles
const FONT = "11.5px system-ui, sans-serif";
const NARROW = 3; // pixels; narrower items are drawn by the pixel, together with their neighbours

// The stretch of time on show, which all panes share.
class View {
  constructor() {
    Object.assign(this, { from: 0, to: 1, width: 1 });
  }

  get perPixel() {
    return (this.to - this.from) / this.width;
  }

  x(time) {
    return GUTTER + (time - this.from) / this.perPixel;
  }

  time(x) {
    return this.from + (x - GUTTER) * this.perPixel;
  }

  // Round times, counted from `origin`, about every 100 pixels.
  ticks(origin) {
    const wanted = Math.max(this.perPixel * 90, 1);
    const power = 10 ** Math.floor(Math.log10(wanted));
    const step = [1, 2, 5, 10].find((factor) => factor * power >= wanted) * power;
    const first = Math.ceil((this.from - origin) / step);
    const count = Math.floor((this.to - origin) / step) - first + 1;
    return { step, offsets: Array.from({ length: count }, (_, i) => (first + i) * step) };
  }
}

function readColours() {
  const style = getComputedStyle(document.documentElement);
  const known = new Map();
  return (name) => {
    if (!known.has(name)) known.set(name, style.getPropertyValue(`--${name}`));
    return known.get(name);
  };
}

// Clears a canvas, and sizes it for the screen's density.
function freshContext(canvas) {
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = FONT;
  context.textBaseline = "middle";
  return context;
}

function fitText(context, text, room) {
  const width = context.measureText(text).width;
  if (width <= room) return text;
  const length = Math.floor((text.length * room) / width) - 2;
  return length < 3 ? "" : `${text.slice(0, length)}…`;
}

const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "us"]];

// With enough digits to tell apart times that differ by `step`; by default, with three.
function formatTime(ns, step = Math.abs(ns) / 100) {
  const [scale, unit] = TIME_UNITS.find(([size]) => Math.abs(ns) >= size) || [1, "ns"];
  const decimals = Math.max(0, Math.ceil(Math.log10(scale / Math.max(step, 1)) - 1e-9));
  return ns ? `${Number((ns / scale).toFixed(decimals))} ${unit}` : "0";
}

function drawAxis(canvas, view, origin, colour) {
  const context = freshContext(canvas);
  const { step, offsets } = view.ticks(origin);
  context.fillStyle = colour("quiet");
  for (const offset of offsets) {
    const x = Math.round(view.x(origin + offset));
    const text = formatTime(offset, step);
    context.fillRect(x, 4, 1, 18);
    const fits = x + 4 + context.measureText(text).width < canvas.clientWidth;
    if (fits) context.fillText(text, x + 4, 11);
  }
}

// One timeline. Its canvas is only as tall as what can be seen, however many lanes there are.
class Pane {
  constructor(element, lanes, rowHeight) {
    Object.assign(this, { element, lanes, rowHeight });
    this.canvas = element.querySelector("canvas");
    this.canvas.parentElement.style.height = `${Math.max(lanes.length, 1) * rowHeight}px`;
  }

  // The lane and the item under the pointer, or null.
  itemAt(view, x, y) {
    const lane = this.lanes[Math.floor((y + this.element.scrollTop) / this.rowHeight)];
    const index = lane && x >= GUTTER ? lane.itemNear(view.time(x), NARROW * view.perPixel) : -1;
    return index < 0 ? null : { lane, index };
  }

  // Whatever belongs to `pointedCall` gets an outline.
  draw(view, origin, colour, pointedCall) {
    const { scrollTop, clientHeight } = this.element;
    this.canvas.style.height = `${clientHeight}px`;
    const context = freshContext(this.canvas);
    const first = Math.floor(scrollTop / this.rowHeight);
    const visible = this.lanes.slice(first, first + Math.ceil(clientHeight / this.rowHeight) + 1);
    const top = (row) => (first + row) * this.rowHeight - scrollTop;

    visible.forEach((lane, row) => {
      context.fillStyle = colour("inset");
      if (lane.onHost) context.fillRect(0, top(row), GUTTER + view.width, this.rowHeight);
      context.fillStyle = colour("quiet");
      context.fillText(fitText(context, lane.title, GUTTER - 8), 4, top(row) + this.rowHeight / 2);
    });
    context.fillStyle = colour("rule");
    for (const offset of view.ticks(origin).offsets) {
      context.fillRect(Math.round(view.x(origin + offset)), 0, 1, clientHeight);
    }
    const brush = { context, view, colour, pointedCall, height: this.rowHeight - 4 };
    visible.forEach((lane, row) => {
      drawLane({ ...brush, y: top(row) + 2 }, lane);
    });
  }
}

// While a finding is chosen, all else fades.
function setPaint({ context, colour }, lane, first, last, shown) {
  const mark = lane.markOf(first, last);
  context.fillStyle = colour(mark || lane.label(shown).kind);
  context.globalAlpha = lane.markedBefore && !mark ? 0.55 : 1;
}

function drawItem(brush, lane, index, left, right) {
  const { context, colour, y, height } = brush;
  setPaint(brush, lane, index, index + 1, index);
  context.fillRect(left, y, right - left - 1, height);
  const faded = context.globalAlpha < 1;
  context.globalAlpha = 1;
  if (right - left > 30) {
    context.fillStyle = colour(faded ? "text" : "on-item");
    const name = fitText(context, lane.label(index).name, right - left - 8);
    context.fillText(name, left + 4, y + height / 2 + 0.5);
  }
  if (lane.calls[index] >= 0 && lane.calls[index] === brush.pointedCall) {
    context.strokeStyle = colour("text");
    context.strokeRect(left + 0.5, y - 0.5, right - left - 2, height + 1);
  }
}

// One pixel for all the narrow items that start in it, as tall as they keep it busy.
function drawSliver(brush, lane, first, last, x) {
  const { context, view, y, height } = brush;
  const busy = lane.busyBefore[last] - lane.busyBefore[first];
  const typical = firstAbove(lane.busyBefore, lane.busyBefore[first] + busy / 2, first) - 1;
  const pixels = busy / view.perPixel;
  const tall = last - first > 1 ? height * Math.min(1, 0.35 + pixels) : height;
  setPaint(brush, lane, first, last, Math.min(typical, last - 1));
  context.fillRect(x, y + height - tall, Math.max(1, Math.min(pixels, NARROW)), tall);
  context.globalAlpha = 1;
}

function drawLane(brush, lane) {
  const { view } = brush;
  const edge = GUTTER + view.width;
  const isWide = (index) => lane.ends[index] - lane.starts[index] >= NARROW * view.perPixel;
  let index = firstAbove(lane.ends, view.from);
  while (index < lane.count && lane.starts[index] < view.to) {
    const left = Math.max(view.x(lane.starts[index]), GUTTER);
    if (isWide(index)) {
      drawItem(brush, lane, index, left, Math.min(view.x(lane.ends[index]), edge));
      index++;
      continue;
    }
    const x = Math.floor(left);
    let last = firstAbove(lane.starts, view.time(x + 1), index + 1);
    if (isWide(last - 1)) last--;
    drawSliver(brush, lane, index, last, x);
    index = last;
  }
}
