// Draws the rows of one sheet.

import { drawLabel } from "./dom.js";
import { clamp, formatDuration, formatValue } from "./format.js";
import { GUTTER, ROW_HEIGHT } from "./layout.js";
import { firstEnding, functionOf, markOf, PAYLOAD, ROW } from "./model.js";
import { COLOUR_COUNT, KERNEL_COLOUR, palette, theme } from "./theme.js";
import { durationOf, titleOf } from "./wording.js";

/** @import { Item, Sheet } from "./model.js" */
/** @import { Strip } from "./layout.js" */
/** @import { Store } from "./store.js" */

const LEAST_LABEL_WIDTH = 26;
const PALE = 0.35;
/** In cells. A short call with no other this near is solid, or it would be overlooked. */
const LONELY = 12;
/** Wider cells show that the sheet is too coarse, rather than passing for single calls. */
const WIDEST_SOLID_CELL = 6;

/** Rectangles of one row's height, gathered by colour, since changing it is what costs time. */
class Boxes {
  /** Left, right and top of each. @type {number[][]} */
  #byColour = Array.from({ length: COLOUR_COUNT + 3 }, () => []);

  /** @param {number} colour @param {number} left @param {number} right @param {number} top */
  add(colour, left, right, top) {
    const boxes = this.#byColour[colour];
    const end = boxes.length;
    if (end && boxes[end - 1] === top && boxes[end - 2] >= left)
      boxes[end - 2] = Math.max(right, boxes[end - 2]);
    else boxes.push(left, right, top);
  }

  /** @param {CanvasRenderingContext2D} pen */
  draw(pen) {
    const colours = [...palette, theme.blocked, theme.preempted, theme.paused];
    this.#byColour.forEach((boxes, colour) => {
      pen.fillStyle = colours[colour];
      for (let at = 0; at < boxes.length; at += 3)
        pen.fillRect(boxes[at], boxes[at + 2], boxes[at + 1] - boxes[at], ROW_HEIGHT - 1);
    });
  }
}

export class Painter {
  #solid = new Boxes();
  #pale = new Boxes();
  /** @type {{item: Item, left: number, right: number, top: number}[]} */
  #labels = [];
  /** The points of each flow, by process and id. @type {Map<string, {item: Item, y: number}[]>} */
  #flows = new Map();

  /** @param {Store} store @param {CanvasRenderingContext2D} pen @param {number} width @param {Sheet} sheet */
  constructor(store, pen, width, sheet) {
    this.store = store;
    this.pen = pen;
    this.width = width;
    this.view = store.state.view;
    this.scale = (width - GUTTER) / (this.view.to - this.view.from);
    const pixel = this.scale >= 1 ? 0 : 2 ** Math.ceil(-Math.log2(this.scale));
    /** In steps: no row gets more than one item for each. */
    this.cell = Math.max(sheet.cell, pixel);
  }

  /** @param {number} step */
  x(step) {
    return clamp(GUTTER + (step - this.view.from) * this.scale, GUTTER - 20, this.width + 20);
  }

  /** On a pixel of the screen. @param {number} step */
  #sharpX(step) {
    return Math.round(this.x(step) * devicePixelRatio) / devicePixelRatio;
  }

  /** Those in view, thinned as the server does. @param {Item[]} items */
  #thinned(items) {
    const shown = [];
    for (
      let at = firstEnding(items, this.view.from);
      at < items.length && items[at].start <= this.view.to;
    ) {
      shown.push(items[at]);
      at = this.cell
        ? firstEnding(items, (Math.floor(items[at].end / this.cell) + 1) * this.cell, at + 1)
        : at + 1;
    }
    return shown;
  }

  /** @param {Item} item */
  #colourOf(item) {
    if (item.row < ROW.callsEnd) return this.store.colours[functionOf(item)];
    return COLOUR_COUNT + (item.row === ROW.pause ? 2 : Number(item.what === PAYLOAD.preempted));
  }

  /** @param {Item[]} items @param {number} top */
  #paintSpans(items, top) {
    const { cell } = this;
    const isCoarse = cell * this.scale > WIDEST_SOLID_CELL;
    const shown = this.#thinned(items);
    for (const [at, item] of shown.entries()) {
      const colour = this.#colourOf(item);
      const border = Math.floor(item.end / cell) * cell;
      const isShort = item.end - item.start < cell;
      const gap = Math.min(
        item.start - (shown[at - 1]?.end ?? -Infinity),
        (shown[at + 1]?.start ?? Infinity) - item.end,
      );
      const shade = !isCoarse && gap > LONELY * cell ? this.#solid : this.#pale;
      if (isShort) shade.add(colour, this.#sharpX(border), this.#sharpX(border + cell), top);
      if (cell && !isCoarse && item.end - item.start < 3 * cell) {
        /* Each cell shows the stack at its start, so a call is never wider than its caller. */
        const first = (Math.floor(item.start / cell) + 1) * cell;
        if (first <= border)
          this.#solid.add(colour, this.#sharpX(first), this.#sharpX(border + cell), top);
        continue;
      }
      const left = this.#sharpX(item.start);
      const right = Math.max(this.#sharpX(item.end), left + 1);
      this.#solid.add(colour, left, right - (right - left > 4 ? 1 : 0), top);
      if (right - left > LEAST_LABEL_WIDTH)
        this.#labels.push({
          item,
          left: Math.max(left, GUTTER),
          right: Math.min(right, this.width),
          top,
        });
    }
  }

  /** @param {Item[]} items @param {number} top */
  #paintMarks(items, top) {
    const { pen } = this;
    const search = this.store.state.search.toLowerCase();
    const middle = top + (ROW_HEIGHT - 1) / 2;
    const shown = this.#thinned(items);
    shown.forEach((item, at) => {
      const x = this.#sharpX(item.end);
      const room = (at + 1 < shown.length ? this.x(shown[at + 1].end) : this.width) - x;
      const isDim = item.row === ROW.event && !markOf(item).text.toLowerCase().includes(search);
      const colours = {
        [ROW.sample]: palette[KERNEL_COLOUR],
        [ROW.lost]: theme.bad,
        [ROW.event]: theme.warn,
      };
      pen.fillStyle = isDim ? theme.muted : (colours[item.row] ?? theme.accent);
      pen.beginPath();
      if (room < 5 || item.row === ROW.frame || item.row === ROW.sample)
        pen.rect(x - 1, top + 2, 2, ROW_HEIGHT - 5);
      else if (item.row === ROW.flow) pen.arc(x, middle, 3.5, 0, 2 * Math.PI);
      else
        for (const [across, down] of [
          [0, -5],
          [5, 0],
          [0, 5],
          [-5, 0],
        ])
          pen.lineTo(x + across, middle + down);
      pen.fill();
      if (item.row === ROW.flow) this.#addFlowPoint(item, middle);
      if (room < 2 * LEAST_LABEL_WIDTH) return;
      pen.fillStyle = theme.soft;
      drawLabel(pen, this.#markLabel(item, shown[at + 1]), x + 8, middle + 0.5, room - 16);
    });
  }

  /** @param {Item} item @param {Item | undefined} next */
  #markLabel(item, next) {
    if (item.row === ROW.sample) return titleOf(this.store, item).split(" > ").at(-1) ?? "";
    if (item.row !== ROW.frame) return titleOf(this.store, item);
    return next && !markOf(item).merged ? formatDuration(this.store.ns(next.end - item.end)) : "";
  }

  /** @param {Item} item @param {number} y */
  #addFlowPoint(item, y) {
    const { pid } = this.store.trace.threads[this.store.lanes[item.lane].thread];
    const key = `${pid} ${markOf(item).number}`;
    if (!this.#flows.get(key)?.push({ item, y })) this.#flows.set(key, [{ item, y }]);
  }

  /** @param {Item[]} items @param {Strip} strip @param {number} top */
  #paintCounter(items, strip, top) {
    const { pen } = this;
    const first = Math.max(0, firstEnding(items, this.view.from) - 1);
    const shown = items
      .slice(first, firstEnding(items, this.view.to) + 1)
      .filter((item) => item.start <= this.view.to);
    /** @param {Item} item */
    const valuesOf = (item) =>
      [...(Array.isArray(item.detail) ? item.detail : []), item.what]
        .map((value) => Number(value ?? NaN))
        .filter(Number.isFinite);
    let [low, high] = [0, 0];
    for (const value of shown.flatMap(valuesOf))
      [low, high] = [Math.min(low, value), Math.max(high, value)];
    /** @param {number} value */
    const y = (value) =>
      top + strip.height - 3 - ((value - low) / (high - low || 1)) * (strip.height - 10);
    if (!shown.length) return;
    let level = 0;
    pen.beginPath();
    for (const item of shown) {
      pen.lineTo(this.x(item.start), y(level));
      for (const value of valuesOf(item)) pen.lineTo(this.x(item.start), y((level = value)));
    }
    pen.lineTo(this.x(this.store.laneList.reached), y(level));
    pen.strokeStyle = theme.accent;
    pen.lineJoin = "bevel";
    pen.stroke();
    pen.lineTo(this.x(this.store.laneList.reached), y(0));
    pen.fillStyle = theme.wash;
    pen.fill();
    pen.fillStyle = theme.soft;
    pen.fillText(formatValue(high), GUTTER + 5, top + 15);
  }

  /** @param {Item[]} items @param {Strip} strip @param {number} top */
  paintRow(items, strip, top) {
    if (strip.row <= ROW.pause) this.#paintSpans(items, top);
    else if (strip.row === ROW.counter) this.#paintCounter(items, strip, top);
    else this.#paintMarks(items, top);
  }

  #drawLabels() {
    const { pen } = this;
    pen.fillStyle = theme.label;
    for (const { item, left, right, top } of this.#labels) {
      const label = this.store.trace.functions[functionOf(item)]?.label;
      const [title, duration] = [label ?? titleOf(this.store, item), durationOf(this.store, item)];
      const y = top + ROW_HEIGHT / 2;
      drawLabel(pen, title, left + 4, y, right - left - 8, Boolean(label));
      if (right - left < 100) continue;
      const after = left + 10 + pen.measureText(title).width;
      pen.globalAlpha = 0.62;
      if (after + pen.measureText(duration).width + 4 < right) pen.fillText(duration, after, y);
      pen.globalAlpha = 1;
    }
  }

  #drawFlows() {
    const { pen } = this;
    pen.strokeStyle = pen.fillStyle = theme.accent;
    pen.globalAlpha = clamp(30 / this.#flows.size, 0.12, 0.9);
    for (const points of this.#flows.values()) {
      points.sort((a, b) => a.item.end - b.item.end || a.item.what - b.item.what);
      points.slice(1).forEach(({ item, y }, at) => {
        const before = points[at];
        if (item.what === PAYLOAD.flowBegin || before.item.what === PAYLOAD.flowEnd) return;
        const [from, to] = [this.x(before.item.end), this.x(item.end) - 4];
        const bend = clamp((to - from) / 2, 6, 80);
        pen.beginPath();
        pen.moveTo(from, before.y);
        pen.bezierCurveTo(from + bend, before.y, to - bend, y, to, y);
        pen.moveTo(to - 5, y - 3);
        pen.lineTo(to, y);
        pen.lineTo(to - 5, y + 3);
        pen.stroke();
      });
    }
    pen.globalAlpha = 1;
  }

  finish() {
    this.pen.globalAlpha = PALE;
    this.#pale.draw(this.pen);
    this.pen.globalAlpha = 1;
    this.#solid.draw(this.pen);
    this.#drawLabels();
    this.#drawFlows();
  }
}
