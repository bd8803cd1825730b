// What surrounds the rows of the timeline: the ruler, the heads of lanes, and the chosen range.

import { drawLabel } from "./dom.js";
import { clamp, counted, formatDuration, formatMoment, formatShare } from "./format.js";
import { GUTTER, HEAD_HEIGHT, laneTitle, ROW_HEIGHT, RULER_HEIGHT } from "./layout.js";
import { LANE, ROW } from "./model.js";
import { theme } from "./theme.js";

/** @import { Band } from "./layout.js" */
/** @import { Store } from "./store.js" */

/**
 * @typedef {object} Scene
 * @property {Store} store
 * @property {CanvasRenderingContext2D} pen
 * @property {number} width
 * @property {number} height
 * @property {(step: number) => number} x
 */

const LEAST_TICK_GAP = 120;

/** Round moments in view, in nanoseconds. @param {Scene} scene */
function ticksOf({ store, width }) {
  const [from, to] = [store.ns(store.state.view.from), store.ns(store.state.view.to)];
  const least = Math.max(1, ((to - from) * LEAST_TICK_GAP) / Math.max(1, width - GUTTER));
  const power = 10 ** Math.floor(Math.log10(least));
  const gap = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  const first = Math.ceil(from / gap);
  const length = clamp(Math.floor(to / gap) - first + 1, 0, 100);
  return { gap, to, moments: Array.from({ length }, (_, i) => (first + i) * gap) };
}

/** @param {Scene} scene */
export function drawGrid(scene) {
  const { store, pen, x, width, height } = scene;
  pen.fillStyle = theme.grid;
  for (const ns of ticksOf(scene).moments)
    pen.fillRect(Math.round(x(ns / store.trace.stepNs)), 0, 1, height);
  if (store.laneList.isWhole) return;
  const left = clamp(x(store.laneList.reached), GUTTER, width);
  pen.fillStyle = theme.band;
  pen.fillRect(left, 0, width, height);
  pen.fillStyle = theme.soft;
  const share = formatShare(store.laneList.reached, store.trace.steps);
  drawLabel(pen, `Reading the trace: ${share}`, left + 16, height - 20, width - left - 20);
}

/** @param {Scene} scene */
export function drawRuler(scene) {
  const { store, pen, x, width } = scene;
  const { gap, to, moments } = ticksOf(scene);
  pen.fillStyle = theme.back;
  pen.fillRect(0, 0, width, RULER_HEIGHT);
  for (const ns of moments) {
    const at = Math.round(x(ns / store.trace.stepNs));
    pen.fillStyle = theme.line;
    pen.fillRect(at, 6, 1, RULER_HEIGHT - 6);
    pen.fillStyle = theme.soft;
    pen.fillText(ns ? formatMoment(ns, gap, to) : "0", at + 5, RULER_HEIGHT / 2 + 1);
  }
  const { view } = store.state;
  pen.fillText(
    `${formatDuration(store.ns(view.to - view.from))} in view`,
    12,
    RULER_HEIGHT / 2 + 1,
  );
  pen.fillStyle = theme.line;
  pen.fillRect(0, RULER_HEIGHT - 1, width, 1);
}

/** @param {Scene} scene @param {Band} band @param {number} top of its head */
function drawHead({ store, pen, width }, band, top) {
  const [title, subtitle] = laneTitle(store, band.lane);
  const middle = top + HEAD_HEIGHT / 2;
  pen.fillStyle = theme.band;
  pen.fillRect(0, top, width, HEAD_HEIGHT);
  pen.fillStyle = theme.soft;
  pen.beginPath();
  const corners = band.isShut
    ? [
        [-2, -4],
        [3, 0],
        [-2, 4],
      ]
    : [
        [-4, -2],
        [4, -2],
        [0, 3],
      ];
  for (const [across, down] of corners) pen.lineTo(16 + across, middle + down);
  pen.fill();
  pen.save();
  pen.font = `600 12px ${theme.sans}`;
  pen.fillStyle = theme.text;
  drawLabel(pen, title, 26, middle + 0.5, width / 2);
  const after = 34 + Math.min(width / 2, pen.measureText(title).width);
  pen.restore();
  pen.fillText(subtitle, after, middle + 0.5);
}

/** @param {Scene} scene @param {Band} band @param {number} shift from the layout to the canvas */
export function drawLane(scene, band, shift) {
  const { pen, width } = scene;
  const isCounter = band.lane.kind === LANE.counter;
  pen.fillStyle = isCounter ? theme.text : theme.soft;
  for (const { label, top, height } of band.strips)
    if (label) drawLabel(pen, label, 26, top + shift + height / 2, GUTTER - 32);
  if (band.moreTop !== undefined) {
    const hidden = band.lane.depth - band.depth;
    pen.fillStyle = theme.accent;
    pen.fillText(
      hidden ? counted(hidden, "more level") : "fewer levels",
      26,
      band.moreTop + shift + ROW_HEIGHT / 2,
    );
  }
  if (band.depth === ROW.callsEnd)
    pen.fillText("no deeper is drawn", 26, band.bottom + shift - 2 * ROW_HEIGHT);
  /* The head stays in view for as long as its lane does. */
  if (!isCounter)
    drawHead(scene, band, clamp(RULER_HEIGHT, band.top + shift, band.bottom + shift - HEAD_HEIGHT));
  pen.fillStyle = theme.line;
  pen.fillRect(0, band.bottom + shift - 1, width, 1);
}

/** Dims what is outside it. @param {Scene} scene @param {{from: number, to: number}} range */
export function drawShade({ pen, x, width, height }, range) {
  const [left, right] = [range.from, range.to].map((step) => clamp(x(step), GUTTER, width));
  pen.globalAlpha = 0.55;
  pen.fillStyle = theme.back;
  pen.fillRect(GUTTER, RULER_HEIGHT, left - GUTTER, height);
  pen.fillRect(right, RULER_HEIGHT, width - right, height);
  pen.globalAlpha = 1;
}

/** @param {Scene} scene @param {{from: number, to: number}} range */
export function drawRange({ store, pen, x, width, height }, range) {
  const [left, right] = [range.from, range.to].map((step) =>
    Math.round(clamp(x(step), GUTTER, width)),
  );
  if (x(range.to) < GUTTER || x(range.from) > width) return;
  const label = formatDuration(store.ns(range.to - range.from));
  const size = pen.measureText(label).width + 14;
  const start = clamp((left + right - size) / 2, GUTTER, width - size);
  pen.fillStyle = theme.accent;
  for (const edge of [left, right]) pen.fillRect(edge, RULER_HEIGHT - 3, 1, height);
  pen.fillRect(left, RULER_HEIGHT - 3, right - left, 3);
  pen.beginPath();
  pen.roundRect(start, 4, size, RULER_HEIGHT - 6, [4, 4, 0, 0]);
  pen.fill();
  pen.fillStyle = theme.back;
  pen.fillText(label, start + 7, RULER_HEIGHT / 2 + 1);
}
