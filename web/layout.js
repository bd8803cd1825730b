// Where each lane and row of the timeline is, from the top of the first.

import { LANE, ROW } from "./model.js";

/** @import { Lane } from "./model.js" */
/** @import { Store } from "./store.js" */

export const GUTTER = 148;
export const RULER_HEIGHT = 24;
export const HEAD_HEIGHT = 22;
export const ROW_HEIGHT = 17;
const COUNTER_HEIGHT = 44;
const LANE_GAP = 5;
const LABELLED_DEPTHS = 10;
/** Until it is opened, where there are several lanes. */
const USUAL_DEPTH = 8;

/** @type {[number, string][]} */
const MARK_ROWS = [
  [ROW.lost, "lost"],
  [ROW.frame, "frames"],
  [ROW.event, "events"],
  [ROW.flow, "flows"],
  [ROW.pause, "recorder waits"],
  [ROW.offCpu, "off the CPU"],
  [ROW.sample, "samples"],
];

/**
 * @typedef {{row: number, top: number, height: number, label: string}} Strip
 *
 * @typedef {object} Band
 * @property {Lane} lane
 * @property {number} top
 * @property {number} bottom
 * @property {Strip[]} strips
 * @property {number} depth the rows of calls that are shown
 * @property {boolean} isShut
 * @property {number} [moreTop] of the line that shows or hides the deeper calls
 */

/** @param {Lane} lane @param {number} top @param {string | undefined} fold @param {boolean} isAlone */
function placeLane(lane, top, fold, isAlone) {
  /** @type {Band} */
  const band = { lane, top, bottom: top, strips: [], depth: 0, isShut: fold === "shut" };
  /** @param {number} row @param {string} label */
  const add = (row, label, height = ROW_HEIGHT) => {
    band.strips.push({ row, top: band.bottom, height, label });
    band.bottom += height;
  };
  if (lane.kind === LANE.counter) {
    add(ROW.counter, lane.name, COUNTER_HEIGHT);
    return band;
  }
  band.bottom += HEAD_HEIGHT;
  if (band.isShut) return band;
  band.bottom += 3;
  for (const [row, label] of MARK_ROWS)
    if (lane.marks & (1 << (row - ROW.callsEnd))) add(row, label);
  const isDeep = !isAlone && lane.depth > USUAL_DEPTH + 2;
  band.depth = isDeep && fold !== "open" ? USUAL_DEPTH : lane.depth;
  for (let row = 0; row < band.depth; row++)
    add(row, row % LABELLED_DEPTHS ? "" : row ? `depth ${row}` : "calls");
  if (isDeep) band.moreTop = band.bottom;
  band.bottom += LANE_GAP + (isDeep ? ROW_HEIGHT : 0);
  return band;
}

/** Counters first, then threads and coroutines in the order of their start. @param {Store} store */
export function placeLanes(store) {
  const tid = store.source.saved?.tid;
  const used = store.lanes.filter(
    (lane) => (lane.depth || lane.marks) && (!tid || store.trace.threads[lane.thread].tid === tid),
  );
  const counters = used.filter((lane) => lane.kind === LANE.counter);
  const stacks = used.filter((lane) => lane.kind !== LANE.counter);
  let top = 0;
  return [...counters, ...stacks].map((lane) => {
    const band = placeLane(lane, top, store.state.folds[lane.id], stacks.length === 1);
    top = band.bottom;
    return band;
  });
}

/** @param {Store} store @param {Lane} lane @returns {[string, string]} */
export function laneTitle(store, lane) {
  const { name, pid, tid } = store.trace.threads[lane.thread];
  if (lane.kind === LANE.coroutine)
    return [`coroutine stack ${lane.stack}`, `first on ${name} ${tid}`];
  return [name, pid === tid ? `pid ${pid}` : `tid ${tid} of ${pid}`];
}
