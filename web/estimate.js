// A call tree of a range at once, from the timeline's items. At the border of each cell they hold the
// whole stack, so they serve as the samples of a sampling profiler would.

import { firstEnding, functionOf, LANE, NO_FUNCTION, ROW, rowKey } from "./model.js";

/** @import { PathNode } from "./flame.js" */
/** @import { Item } from "./model.js" */
/** @import { Store } from "./store.js" */

const SAMPLES = 2048;
const MOST_SAMPLED_THREADS = 64;

/** @param {PathNode | undefined} parent @param {number} id @returns {PathNode} */
function childOf(parent, id) {
  const known = parent?.children.find((child) => child.id === id);
  if (known) return known;
  const depth = parent ? parent.depth + 1 : 0;
  const node = { id, depth, calls: 0, selfNs: 0, totalNs: 0, offCpuNs: 0, parent, children: [] };
  parent?.children.push(node);
  return node;
}

/**
 * Nothing where it would mislead: the timeline doesn't tell when a coroutine was suspended.
 * @param {Store} store
 */
export async function estimateTree(store) {
  const { range = store.whole, tid } = store.state;
  const lanes = store.lanes.filter(
    (lane) => lane.depth && (!tid || store.trace.threads[lane.thread].tid === tid),
  );
  if (lanes.length > MOST_SAMPLED_THREADS || lanes.some((lane) => lane.kind === LANE.coroutine))
    return undefined;
  const level = Math.max(
    0,
    1 + Math.ceil(Math.log2(((range.to - range.from) * lanes.length) / SAMPLES)),
  );
  const asked = lanes.map(({ id }) => `${id}:${ROW.callsEnd}`).join(",");
  const { rows, cell } = await store.source.sheet({ ...range, level, lanes: asked });
  /** @param {number} step */
  const border = (step) => (cell ? Math.floor(step / cell) * cell : step);
  const root = childOf(undefined, NO_FUNCTION);
  /** @type {PathNode[]} */
  const nodes = [root];
  for (const lane of lanes) {
    /** @type {{call: Pick<Item, "start" | "end">, node: PathNode}[]} */
    let callers = [{ call: { start: 0, end: Infinity }, node: root }];
    for (let row = 0; callers.length && row < ROW.callsEnd; row++) {
      const calls = rows.get(rowKey(lane.id, row)) ?? [];
      const found = [];
      for (let at = firstEnding(calls, range.from), above = 0; calls[at]?.start < range.to; at++) {
        const call = calls[at];
        const ns = store.ns(
          border(Math.min(call.end, range.to)) - border(Math.max(call.start, range.from)),
        );
        while (callers[above]?.call.end < call.end) above++;
        if (!(ns > 0 && callers[above]?.call.start <= call.start)) continue;
        const node = childOf(callers[above].node, functionOf(call));
        if (!node.totalNs) nodes.push(node);
        node.totalNs += ns;
        if (!row) root.totalNs += ns;
        found.push({ call, node });
      }
      callers = found;
    }
  }
  for (const node of nodes) node.children.sort((a, b) => b.totalNs - a.totalNs);
  return root;
}
