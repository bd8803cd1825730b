// The timeline: draws what is in view, and follows the pointer.

import { byId, followDrag, hideTip, showTip, startDrawing } from "./dom.js";
import { clamp, formatMoment } from "./format.js";
import { GUTTER, HEAD_HEIGHT, placeLanes, ROW_HEIGHT, RULER_HEIGHT } from "./layout.js";
import { firstEnding, LANE, ROW, rowKey } from "./model.js";
import { Painter } from "./painter.js";
import { drawGrid, drawLane, drawRange, drawRuler, drawShade } from "./scenery.js";
import { Sheets } from "./sheets.js";
import { theme } from "./theme.js";
import { durationOf, notesOn, titleOf } from "./wording.js";

/** @import { Band } from "./layout.js" */
/** @import { Item, Sheet } from "./model.js" */
/** @import { Scene } from "./scenery.js" */
/** @import { Store } from "./store.js" */

/** Rows are fetched in pages of this height, so that scrolling seldom asks again. */
const PAGE_HEIGHT = 250;
/** How far the pointer may miss what is narrow. */
const REACH = 4;

export class Timeline {
  #canvas = byId("timeline");
  #scroller = byId("tracks");
  /** @type {Band[]} */
  #bands = [];
  #isDrawDue = false;
  /** @type {{from: number, to: number} | undefined} */
  #draggedRange;
  /** The share of the width at which the pointer is, for zooming by keys. */
  anchor = 0.5;

  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    this.sheets = new Sheets(store.source, () => this.#redraw());
    store.watch(["lanes", "folds"], () => this.#place());
    store.watch(["scroll"], () => this.#scrollAsStored());
    store.watch(["view", "scroll"], () => this.#refresh());
    store.watch(["range", "item", "search", "theme"], () => this.#redraw());
    new ResizeObserver(() => this.#refresh()).observe(this.#scroller);
    this.#scroller.addEventListener("scroll", () =>
      store.set({ scroll: this.#scroller.scrollTop }),
    );
    this.#canvas.addEventListener("wheel", (event) => this.#onWheel(event), { passive: false });
    this.#canvas.addEventListener("pointerdown", (event) => this.#onPress(event));
    this.#canvas.addEventListener("pointermove", (event) => this.#onHover(event));
    this.#canvas.addEventListener("pointerleave", () => {
      this.anchor = 0.5;
      hideTip();
    });
    this.#canvas.addEventListener("dblclick", (event) => {
      const item = this.#itemAt(event);
      if (item && item.row <= ROW.pause) store.lookAround(item.start, item.end);
    });
    this.#place();
  }

  get #width() {
    return Math.max(1, this.#canvas.clientWidth - GUTTER);
  }

  /** From the layout to the canvas. */
  get #shift() {
    return RULER_HEIGHT - this.#scroller.scrollTop;
  }

  #scrollAsStored() {
    if (this.#scroller.scrollTop !== this.store.state.scroll)
      this.#scroller.scrollTop = this.store.state.scroll;
  }

  #place() {
    this.#bands = placeLanes(this.store);
    this.#refresh();
    this.#scrollAsStored();
  }

  /** @param {number} top @param {number} bottom */
  #bandsWithin(top, bottom) {
    return this.#bands.filter((band) => band.bottom > top && band.top < bottom);
  }

  #refresh() {
    const height = this.#scroller.clientHeight;
    const needed = (this.#bands.at(-1)?.bottom ?? 0) + RULER_HEIGHT;
    byId("track-room").style.height = `${Math.max(0, needed - height)}px`;
    const top = Math.floor(this.#scroller.scrollTop / PAGE_HEIGHT) * PAGE_HEIGHT;
    const bottom = top + height + PAGE_HEIGHT;
    const lanes = this.#bandsWithin(top - PAGE_HEIGHT, bottom)
      .filter((band) => !band.isShut)
      .map(
        (band) =>
          `${band.lane.id}:${clamp(Math.ceil((bottom - band.top) / ROW_HEIGHT), 0, band.depth)}`,
      );
    const { from, to } = this.store.state.view;
    const stepsAPixel = (to - from) / this.#width;
    const level = stepsAPixel <= 1 ? 0 : 1 + Math.ceil(Math.log2(stepsAPixel));
    const { reached, isWhole } = this.store.laneList;
    this.sheets.want(
      { from: Math.floor(from), to: Math.ceil(to), level, lanes: lanes.join(",") },
      reached + isWhole,
    );
    this.#redraw();
  }

  #redraw() {
    this.#canvas.ariaBusy = "true";
    if (this.#isDrawDue) return;
    this.#isDrawDue = true;
    requestAnimationFrame(() => {
      this.#isDrawDue = false;
      this.#draw();
      this.#canvas.ariaBusy = String(this.sheets.isBusy);
    });
  }

  /** @param {Scene} scene @param {Band[]} bands @param {Sheet} sheet @param {[number, number][]} spans */
  #drawSheet({ pen, width, height }, bands, sheet, spans) {
    if (spans.every(([left, right]) => right - left < 1)) return;
    pen.save();
    pen.beginPath();
    for (const [left, right] of spans) pen.rect(left, 0, right - left, height);
    pen.clip();
    const painter = new Painter(this.store, pen, width, sheet);
    const shift = this.#shift;
    for (const { lane, strips } of bands) {
      for (const strip of strips) {
        const top = strip.top + shift;
        const isNeeded = strip.row === ROW.flow || (top + strip.height > 0 && top < height);
        if (isNeeded)
          painter.paintRow(sheet.rows.get(rowKey(lane.id, strip.row)) ?? [], strip, top);
      }
    }
    painter.finish();
    pen.restore();
  }

  /** @param {Item} item */
  #stripOf(item) {
    const band = this.#bands.find(({ lane }) => lane.id === item.lane);
    return band?.strips.find(({ row }) => row === item.row);
  }

  /** @param {Scene} scene @param {Item} item */
  #drawOutline({ pen, x, width }, item) {
    const strip = this.#stripOf(item);
    if (!strip || x(item.end) < GUTTER) return;
    const margin = item.row > ROW.pause ? 7 : 0;
    const [left, right] = [item.start, item.end].map((step) =>
      Math.round(clamp(x(step), GUTTER, width + 9)),
    );
    pen.strokeStyle = theme.text;
    pen.lineWidth = 2;
    pen.strokeRect(
      left - margin,
      strip.top + this.#shift,
      Math.max(2, right - left - 1 + 2 * margin),
      strip.height - 1,
    );
  }

  #draw() {
    const { store } = this;
    const { pen, width, height } = startDrawing(this.#canvas);
    const { from, to } = store.state.view;
    /** @type {Scene} */
    const scene = {
      store,
      pen,
      width,
      height,
      x: (step) => GUTTER + ((step - from) / (to - from)) * (width - GUTTER),
    };
    const bands = this.#bandsWithin(-this.#shift, height - this.#shift);
    const { latest, backdrop } = this.sheets;
    pen.font = `11px ${theme.sans}`;
    drawGrid(scene);
    if (latest) {
      const [left, right] = [latest.from, latest.to].map((step) =>
        clamp(scene.x(step), GUTTER, width),
      );
      this.#drawSheet(scene, bands, latest, [[left, right]]);
      if (backdrop)
        this.#drawSheet(scene, bands, backdrop, [
          [GUTTER, left],
          [right, width],
        ]);
    }
    const range = this.#draggedRange ?? store.state.range;
    if (range) drawShade(scene, range);
    if (store.state.item) this.#drawOutline(scene, store.state.item);
    pen.fillStyle = theme.line;
    pen.fillRect(GUTTER - 1, 0, 1, height);
    for (const band of bands) drawLane(scene, band, this.#shift);
    if (!this.#bands.length && store.laneList.isWhole) {
      pen.fillStyle = theme.soft;
      pen.fillText("This trace has no timed calls.", GUTTER + 16, RULER_HEIGHT + 24);
    }
    drawRuler(scene);
    if (range) drawRange(scene, range);
  }

  /** @param {MouseEvent} event */
  #pointAt(event) {
    const box = this.#canvas.getBoundingClientRect();
    const share = (event.clientX - box.left - GUTTER) / this.#width;
    const { from, to } = this.store.state.view;
    const down = event.clientY - box.top;
    const y = down - this.#shift;
    const [band] = down < RULER_HEIGHT ? [] : this.#bandsWithin(y, y + 0.01);
    const isOnHead =
      band &&
      band.lane.kind !== LANE.counter &&
      y < Math.max(band.top, this.#scroller.scrollTop) + HEAD_HEIGHT;
    const isOnMore = band?.moreTop !== undefined && y >= band.moreTop;
    return { share, step: from + clamp(share, 0, 1) * (to - from), y, band, isOnHead, isOnMore };
  }

  /** @param {MouseEvent} event @returns {Item | undefined} */
  #itemAt(event) {
    const { share, step, y, band, isOnHead } = this.#pointAt(event);
    const strip = band?.strips.find(({ top, height }) => y >= top && y < top + height);
    if (!strip || isOnHead || share < 0) return undefined;
    const items = this.sheets.latest?.rows.get(rowKey(band.lane.id, strip.row)) ?? [];
    const at = firstEnding(items, step);
    if (strip.row === ROW.counter) return items[items[at]?.start <= step ? at : at - 1];
    const { from, to } = this.store.state.view;
    /** @param {Item} item */
    const distance = (item) => Math.max(0, item.start - step, step - item.end);
    return items
      .slice(Math.max(0, at - 1), at + 1)
      .filter((item) => distance(item) <= (REACH * (to - from)) / this.#width)
      .sort((a, b) => distance(a) - distance(b))[0];
  }

  /** @param {PointerEvent} event */
  #onHover(event) {
    const { store } = this;
    const { share, isOnHead, isOnMore } = this.#pointAt(event);
    const item = event.buttons ? undefined : this.#itemAt(event);
    this.anchor = clamp(share, 0, 1);
    this.#canvas.style.cursor = item || isOnHead || isOnMore ? "pointer" : "";
    if (!item) return hideTip();
    const when = `${durationOf(store, item)} at ${formatMoment(store.ns(item.start), 1)}`;
    showTip(event, titleOf(store, item), when, ...notesOn(item));
  }

  /** @param {WheelEvent} event */
  #onWheel(event) {
    const { share, band } = this.#pointAt(event);
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 40;
    const isOnRuler = !band && event.offsetY < RULER_HEIGHT;
    hideTip();
    if (event.ctrlKey || event.metaKey || isOnRuler)
      this.store.zoom(2 ** clamp((event.deltaY * unit) / 120, -1, 1), clamp(share, 0, 1));
    else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY))
      this.store.pan(((event.deltaX || event.deltaY) * unit) / this.#width);
    else return;
    event.preventDefault();
  }

  /** @param {Band} band @param {string} fold */
  #toggle({ lane }, fold) {
    const { [lane.id]: before, ...others } = this.store.state.folds;
    this.store.set({ folds: before === fold ? others : { ...others, [lane.id]: fold } });
  }

  /** @param {PointerEvent} down */
  #onPress(down) {
    const { store } = this;
    const start = this.#pointAt(down);
    const { scroll } = store.state;
    if (down.button > 1) return;
    /** @param {PointerEvent} event */
    const move = (event) => {
      const { step, share } = this.#pointAt(event);
      const { from, to } = store.state.view;
      if (down.shiftKey || down.button || down.pointerType === "touch") {
        store.pan((start.step - from) / (to - from) - share);
        store.set({ scroll: Math.max(0, scroll + down.clientY - event.clientY) });
      } else {
        this.#draggedRange = {
          from: Math.floor(Math.min(start.step, step)),
          to: Math.ceil(Math.max(start.step, step)),
        };
        this.#redraw();
      }
    };
    followDrag(down, move, (hasMoved) => {
      const range = this.#draggedRange;
      this.#draggedRange = undefined;
      this.#redraw();
      if (range && range.to - range.from > 1) store.set({ range });
      if (hasMoved) return;
      if (start.isOnHead) this.#toggle(start.band, "shut");
      else if (start.isOnMore) this.#toggle(start.band, "open");
      else store.select(this.#itemAt(down));
    });
  }

  /** @param {number} lane */
  scrollToLane(lane) {
    const band = this.#bands.find((other) => other.lane.id === lane);
    if (band) this.store.set({ scroll: band.top });
    return Boolean(band);
  }

  /** Opens its lane as far as need be, and scrolls to its row. @param {Item} item */
  scrollToItem(item) {
    if (!this.#stripOf(item))
      this.store.set({ folds: { ...this.store.state.folds, [item.lane]: "open" } });
    const top = this.#stripOf(item)?.top ?? 0;
    const { scrollTop, clientHeight } = this.#scroller;
    if (
      top < scrollTop + HEAD_HEIGHT ||
      top > scrollTop + clientHeight - RULER_HEIGHT - 3 * ROW_HEIGHT
    )
      this.store.set({ scroll: Math.max(0, top - clientHeight / 3) });
  }
}
