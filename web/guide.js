// Takes the view to things: a search's match, a histogram's outlier, the next call in a row.

import { byId } from "./dom.js";
import { formatShare } from "./format.js";
import { firstEnding, functionOf, LANE, markOf, ROW, rowKey } from "./model.js";
import { KERNEL_COLOUR } from "./theme.js";

/** @import { Item } from "./model.js" */
/** @import { Wanted } from "./source.js" */
/** @import { Store } from "./store.js" */
/** @import { Timeline } from "./timeline.js" */

/** Keeps a question within the length of a URL. */
const MOST_LANES_ASKED = 1000;
const START_UP_CELLS = 1024;

export class Guide {
  #search = new AbortController();

  /** @param {Store} store @param {Timeline} timeline */
  constructor(store, timeline) {
    this.store = store;
    this.timeline = timeline;
  }

  /** Selects it, and moves the view no more than it takes to see it. @param {Item} item */
  reveal(item) {
    const { store } = this;
    const { from, to } = store.state.view;
    const [span, length] = [to - from, item.end - item.start];
    if (item.row <= ROW.pause && (length < span / 100 || length > span))
      store.lookAround(item.start - length, item.end + length);
    else if (item.start < from || item.end > to)
      store.pan((item.start + item.end - from - to) / 2 / span);
    store.select(item);
    this.timeline.scrollToItem(item);
  }

  /** Everything in these lanes at one moment. @param {number[]} lanes @param {number} step */
  async #itemsAt(lanes, step) {
    const asked = lanes.slice(0, MOST_LANES_ASKED).map((lane) => `${lane}:${ROW.callsEnd}`);
    const sheet = await this.store.source.sheet({
      from: step,
      to: step,
      level: 0,
      lanes: asked.join(","),
      rest: 1,
    });
    return [...sheet.rows.values()]
      .flatMap((items) => items.slice(firstEnding(items, step), firstEnding(items, step + 1)))
      .filter((item) => lanes.includes(item.lane));
  }

  /** @param {number[]} place its lane, row, start and end, as in a link */
  async restore([lane, row, start, end]) {
    const items = await this.#itemsAt([lane], end);
    this.store.set({ item: items.find((item) => item.row === row && item.start === start) });
  }

  /**
   * `steps` leaves out waits for the recorder, so the call may have started earlier.
   * @param {number} id of its function
   * @param {{end: number, steps: number, thread: number}} call
   */
  async goToCall(id, { end, steps, thread }) {
    const coroutines = this.store.lanes.filter((lane) => lane.kind === LANE.coroutine);
    const items = await this.#itemsAt([thread, ...coroutines.map((lane) => lane.id)], end);
    const [item] = items
      .filter((other) => functionOf(other) === id && other.start <= end - steps)
      .sort((a, b) => b.start - a.start);
    this.store.lookAround(item?.start ?? end - steps, end);
    this.store.select(item);
    if (item) this.timeline.scrollToItem(item);
    else this.timeline.scrollToLane(thread);
  }

  /** From the selection, or else from the edge of the view. @param {Wanted} wanted @param {boolean} backwards */
  async find(wanted, backwards) {
    const { item, view } = this.store.state;
    const status = byId("found");
    const isInView = item && item.end >= view.from && item.start <= view.to;
    const edge = {
      step: backwards ? Math.ceil(view.to) + 1 : Math.max(0, Math.floor(view.from) - 1),
      lane: 0,
      row: 0,
    };
    const place = isInView ? { step: item.start, lane: item.lane, row: item.row } : edge;
    const farEnd = { step: backwards ? this.store.trace.steps + 1 : 0, lane: 0, row: 0 };
    this.#search.abort();
    const { signal } = (this.#search = new AbortController());
    /** @param {number} share */
    const onProgress = (share) => (status.textContent = `searching ${formatShare(share, 1)}`);
    try {
      for (const origin of wanted.flow ? [place] : [place, farEnd]) {
        const found = await this.store.source.find(
          wanted,
          { ...origin, backwards: Number(backwards) },
          { signal, onProgress },
        );
        if (!found) continue;
        status.textContent = origin === farEnd ? "wrapped around" : "";
        return this.reveal(found);
      }
      status.textContent = wanted.flow ? "no more of this flow" : "no match";
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  /** @param {boolean} backwards */
  async followFlow(backwards) {
    const { item } = this.store.state;
    if (item?.row === ROW.flow) await this.find({ flow: markOf(item).number }, backwards);
  }

  /** To the neighbour in its row, however far away. @param {boolean} backwards */
  async stepAlong(backwards) {
    const { item } = this.store.state;
    if (!item) return;
    const { lane, row } = item;
    const wholeSpan = this.store.whole.to - this.store.whole.from;
    /* Near things first, since only a narrow sheet has every item. */
    for (let reach = 256; reach < 64 * Math.max(wholeSpan, 256); reach *= 16) {
      const [from, to] = backwards
        ? [Math.max(0, item.start - reach), item.start]
        : [item.end, item.end + reach];
      const sheet = await this.store.source.sheet({
        from,
        to,
        level: 0,
        lanes: `${lane}:${Math.min(row + 1, ROW.callsEnd)}`,
      });
      const items = sheet.rows.get(rowKey(lane, row)) ?? [];
      const next = backwards
        ? items.findLast((other) => other.start < item.start)
        : items.find((other) => other.end > item.end);
      if (next) return this.reveal(next);
    }
  }

  /** Past the time that the recorder took to start and to end, where that would crowd out a short run. */
  async skipStartUp() {
    const { store } = this;
    const { view } = store.state;
    const lanes = store.lanes.slice(0, MOST_LANES_ASKED).map(({ id }) => `${id}:1`);
    const level = Math.max(0, Math.ceil(Math.log2(view.to / START_UP_CELLS)));
    const sheet = await store.source.sheet({
      from: 0,
      to: store.whole.to,
      level,
      lanes: lanes.join(","),
    });
    const items = [...sheet.rows.values()].flat();
    const calls = items.filter(
      (item) => item.row === 0 && store.trace.functions[functionOf(item)].colour !== KERNEL_COLOUR,
    );
    const longest = calls.reduce((most, call) => Math.max(most, call.end - call.start), 0);
    /* The constructors of libraries run while the recorder is still at work. */
    const own = [
      ...calls.filter((call) => call.end - call.start >= longest / 100),
      ...items.filter(({ row }) => [ROW.event, ROW.frame, ROW.flow, ROW.counter].includes(row)),
    ];
    const from = Math.max(
      view.from,
      own.reduce((least, item) => Math.min(least, item.start), Infinity),
    );
    const to = own.reduce((most, item) => Math.max(most, item.end), 0) + sheet.cell;
    const margin = (to - from) / 50;
    if (from < to && to - from < (view.to - view.from) * 0.8 && store.state.view === view)
      store.look(Math.max(view.from, from - margin), Math.min(view.to, to + margin));
  }

  focus() {
    const { item, range } = this.store.state;
    if (item) this.store.lookAround(item.start, item.end);
    else if (range) this.store.lookAround(range.from, range.to);
    if (item) this.timeline.scrollToItem(item);
  }

  markRange() {
    const { item } = this.store.state;
    if (!item || item.row > ROW.pause) return;
    const { tid } = this.store.trace.threads[this.store.lanes[item.lane].thread];
    const isOneOfMany =
      this.store.lanes[item.lane].kind === LANE.thread && this.store.trace.threads.length > 2;
    this.store.set({ range: { from: item.start, to: item.end + 1 } });
    if (isOneOfMany && !this.store.source.saved) this.store.set({ tid });
  }
}
