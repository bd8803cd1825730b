// The trace as the server describes it. src/view writes what this reads. Times are in steps of the
// recording's clock, unless their name ends in Ns.

import { printable } from "./format.js";
import { colourOfName, KERNEL_COLOUR } from "./theme.js";

/** A call's row is its depth. */
export const ROW = {
  callsEnd: 500,
  offCpu: 500,
  pause: 501,
  event: 502,
  frame: 503,
  flow: 504,
  sample: 505,
  lost: 506,
  counter: 507,
};
export const LANE = { thread: 0, coroutine: 1, counter: 2 };
export const PAYLOAD = { typedEvent: 2, flowBegin: 5, flowEnd: 7, preempted: 10, kernelLost: 13 };
export const FLAG = {
  inexact: 2,
  systemCall: 4,
  kernel: 8,
  import: 16,
  muted: 32,
  brief: 64,
  uncounted: 128,
};
export const NO_FUNCTION = -1;
/** A call's `what` is this many times its function, plus its flags: see src/analysis/overview/item.h. */
const CALL_FLAGS = 16;
const CALL_IS_INHERITED = 8;

/**
 * @typedef {object} Facts
 * @property {string} file
 * @property {string} command
 * @property {number} steps
 * @property {number} stepNs
 * @property {number} calls
 * @property {number} untimedCalls
 * @property {number} lostEvents
 * @property {number} isComplete
 * @property {number} hasSwitches
 * @property {string[]} notes
 * @property {[string, number, number][]} threads
 * @property {[string, string, string, number, number, number][]} functions
 * @property {number[]} activity
 *
 * @typedef {object} LaneList
 * @property {number} isWhole
 * @property {number} hasGaps
 * @property {number} reached
 * @property {[number, number, number, number, number, string][]} lanes
 *
 * @typedef {ReturnType<typeof readTrace>} Trace
 * @typedef {ReturnType<typeof readLanes>[number]} Lane
 *
 * A call's argument, or that and the text of --args; a counter's least and greatest value; or for a
 * mark, how many more it stands for, its number and its text. 0 for none.
 * @typedef {0 | string | [0 | string, string] | [number, number] | [number, string, string]} Detail
 * @typedef {{lane: number, row: number, items: (number | null | Detail)[]}} RowReply
 * @typedef {{level: number, rows: RowReply[]}} TimelineReply
 * @typedef {{lane: number, row: number, start: number, end: number, what: number, detail: Detail}} Item
 *
 * The items of a stretch of time. `cell` is 0 if all are there: see src/analysis/overview/item.h.
 * @typedef {{from: number, to: number, cell: number, rows: Map<number, Item[]>}} Sheet
 */

/** `f` of `f(int) const`. @param {string} name */
function withoutSignature(name) {
  const close = name.search(/\)[\w &]*$/);
  for (let at = close, depth = 0; at > 0; at--) {
    depth += Number(name[at] === ")") - Number(name[at] === "(");
    if (!depth) return name.slice(0, at);
  }
  return name;
}

/** @param {Facts} facts */
export function readTrace(facts) {
  return {
    ...facts,
    steps: Math.max(facts.steps, 1),
    threads: facts.threads.map(([name, pid, tid]) => ({
      name: printable(name) || "thread",
      pid,
      tid,
    })),
    functions: facts.functions.map(([name, module, file, line, flags, hasCode]) => ({
      name: printable(name),
      label: withoutSignature(printable(name)),
      searched: name.toLowerCase(),
      module: printable(module),
      source: file ? `${printable(file)}:${line}` : "",
      flags,
      hasCode: Boolean(hasCode),
      colour: flags & (FLAG.systemCall | FLAG.kernel) ? KERNEL_COLOUR : colourOfName(name),
    })),
  };
}

/** @param {LaneList} list */
export function readLanes(list) {
  return list.lanes.map(([kind, thread, stack, depth, marks, name], id) => ({
    id,
    kind,
    thread,
    stack,
    depth,
    marks,
    name: printable(name),
  }));
}

/** @param {number} lane @param {number} row */
export function rowKey(lane, row) {
  return lane * (ROW.counter + 1) + row;
}

/** In the order of time. @param {RowReply} reply */
export function readRow({ lane, row, items: flat }) {
  /** @type {Item[]} */
  const items = [];
  for (let at = 0, start = 0; at < flat.length; at += 4) {
    start += Number(flat[at]);
    const end = start + Number(flat[at + 1]);
    const detail = /** @type {Detail} */ (flat[at + 3]);
    items.push({ lane, row, start, end, what: Number(flat[at + 2] ?? NaN), detail });
  }
  return items.sort((a, b) => a.end - b.end || a.start - b.start);
}

/** @param {TimelineReply} reply @param {number} from @param {number} to @returns {Sheet} */
export function readSheet(reply, from, to) {
  const rows = new Map(reply.rows.map((row) => [rowKey(row.lane, row.row), readRow(row)]));
  return { from, to, cell: reply.level ? 2 ** (reply.level - 1) : 0, rows };
}

/** The place of the first item that ends at or after `step`. @param {Item[]} items @param {number} step */
export function firstEnding(items, step, low = 0) {
  if (low < items.length && items[low].end >= step) return low;
  for (let high = items.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (items[middle].end < step) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** @param {Item} item */
export function functionOf(item) {
  return item.row < ROW.callsEnd ? Math.floor(item.what / CALL_FLAGS) : NO_FUNCTION;
}

/** @param {Item} call */
export function endOfCall(call) {
  return call.what % CALL_IS_INHERITED;
}

/** @param {Item} call */
export function isInherited(call) {
  return call.what % CALL_FLAGS >= CALL_IS_INHERITED;
}

/** Each is "" where the call has none. @param {Item} call */
export function valuesOf({ detail }) {
  const [argument, values] = Array.isArray(detail) ? detail : [detail, ""];
  return { argument: String(argument || ""), values: String(values) };
}

/** @param {Item} item */
export function markOf(item) {
  const [merged, number, text] = /** @type {[number, string, string]} */ (item.detail);
  return { merged, number, text };
}
