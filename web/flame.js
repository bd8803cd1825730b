// The flame graph: the call tree of the range from the top down, each path as wide as its time.

import { byId, drawLabel, hideTip, showTip, startDrawing } from "./dom.js";
import { counted, formatDuration, formatShare } from "./format.js";
import { FLAG, NO_FUNCTION } from "./model.js";
import { MUTED_COLOUR, palette, theme } from "./theme.js";

/** @import { Store } from "./store.js" */

/**
 * @typedef {{nodes: number[], pairs: number[]}} TreeReply
 *
 * @typedef {object} PathNode
 * @property {number} id of its function
 * @property {number} depth
 * @property {number} calls
 * @property {number} selfNs
 * @property {number} totalNs
 * @property {number} offCpuNs
 * @property {PathNode | undefined} parent
 * @property {PathNode[]} children
 *
 * @typedef {{node: PathNode, left: number, size: number}} FlameBox
 */

const FLAME_ROW = 19;
const FLAME_MARGIN = 8;

/** @param {number[]} flat */
export function readPaths(flat) {
  /** @type {PathNode[]} */
  const path = [];
  for (let at = 0; at < flat.length; at += 6) {
    const [depth, id, calls, selfNs, totalNs, offCpuNs] = flat.slice(at, at + 6);
    path[depth] = {
      id,
      depth,
      calls,
      selfNs,
      totalNs,
      offCpuNs,
      parent: path[depth - 1],
      children: [],
    };
    path[depth - 1]?.children.push(path[depth]);
  }
  return path[0];
}

export class Flame {
  #canvas = byId("flame");
  #scroller = byId("flame-page");
  /** @type {PathNode | undefined} */
  #root;
  /** @type {FlameBox[]} */
  #boxes = [];
  #isEstimate = false;

  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    store.watch(["flameRoot"], () => this.#place());
    store.watch(["chosen", "search", "theme"], () => this.#draw());
    new ResizeObserver(() => this.#place()).observe(this.#scroller);
    this.#scroller.addEventListener("scroll", () => this.#draw());
    this.#canvas.addEventListener("pointermove", (event) => this.#onHover(event));
    this.#canvas.addEventListener("pointerleave", hideTip);
    this.#canvas.addEventListener("click", (event) => {
      const node = this.#nodeAt(event);
      if (!node) return;
      const flameRoot = [];
      for (let at = node; at.parent; at = at.parent)
        if (at.id !== NO_FUNCTION) flameRoot.unshift(at.id);
      store.set({ flameRoot, chosen: node.id, item: undefined });
    });
  }

  /** @param {PathNode} root @param {boolean} isEstimate if it has only total times, and rough ones */
  show(root, isEstimate) {
    this.#root = root;
    this.#isEstimate = isEstimate;
    this.#place();
  }

  #place() {
    if (!this.#root) return;
    const size = this.#canvas.clientWidth - 2 * FLAME_MARGIN;
    this.#boxes = [{ node: this.#root, left: FLAME_MARGIN, size }];
    for (const id of this.store.state.flameRoot) {
      const node = this.#boxes[this.#boxes.length - 1].node.children.find(
        (child) => child.id === id,
      );
      if (!node) break;
      this.#boxes.push({ node, left: FLAME_MARGIN, size });
    }
    for (let at = this.#boxes.length - 1; at < this.#boxes.length; at++) {
      const box = this.#boxes[at];
      /* With the cost of tracing taken out, children can add up to a little more than all. */
      const whole = Math.max(
        box.node.totalNs,
        box.node.children.reduce((sum, child) => sum + child.totalNs, 0),
      );
      let { left } = box;
      for (const node of box.node.children) {
        const share = (box.size * node.totalNs) / whole;
        if (share >= 0.5) this.#boxes.push({ node, left, size: share });
        left += share;
      }
    }
    const needed =
      (this.#boxes[this.#boxes.length - 1].node.depth + 1) * FLAME_ROW + 2 * FLAME_MARGIN;
    byId("flame-room").style.height = `${Math.max(0, needed - this.#scroller.clientHeight)}px`;
    this.#draw();
  }

  /** @param {PathNode} node */
  #nameOf(node) {
    return this.store.trace.functions[node.id]?.name ?? (node.parent ? "many small paths" : "all");
  }

  /** @param {PathNode} node */
  #topOf(node) {
    return FLAME_MARGIN + node.depth * FLAME_ROW - this.#scroller.scrollTop;
  }

  #draw() {
    const { pen, height } = startDrawing(this.#canvas);
    const { chosen, flameRoot } = this.store.state;
    pen.font = `11.5px ${theme.sans}`;
    pen.strokeStyle = theme.text;
    pen.lineWidth = 1.5;
    for (const { node, left, size } of this.#boxes) {
      const top = this.#topOf(node);
      if (top < -FLAME_ROW || top > height) continue;
      pen.globalAlpha = node.depth < flameRoot.length ? 0.55 : 1;
      pen.fillStyle = palette[this.store.colours[node.id] ?? MUTED_COLOUR];
      pen.beginPath();
      pen.roundRect(left, top, size > 2 ? size - 1 : size, FLAME_ROW - 1, size > 8 ? 2 : 0);
      pen.fill();
      if (node.id === chosen && chosen !== NO_FUNCTION && size > 3) pen.stroke();
      if (size < 26) continue;
      const name = this.store.trace.functions[node.id]?.label ?? this.#nameOf(node);
      const total = formatDuration(node.totalNs);
      const after = left + 11 + pen.measureText(name).width;
      pen.fillStyle = theme.label;
      drawLabel(pen, name, left + 5, top + FLAME_ROW / 2, size - 9, node.id !== NO_FUNCTION);
      pen.globalAlpha *= 0.62;
      if (after + pen.measureText(total).width + 5 < left + size)
        pen.fillText(total, after, top + FLAME_ROW / 2);
    }
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX: x, offsetY: y }) {
    return this.#boxes.find(({ node, left, size }) => {
      const top = this.#topOf(node);
      return x >= left && x < left + size && y >= top && y < top + FLAME_ROW;
    })?.node;
  }

  /** @param {PointerEvent} event */
  #onHover(event) {
    const node = this.#nodeAt(event);
    this.#canvas.style.cursor = node ? "pointer" : "";
    if (!node || !this.#root) return hideTip();
    const share = formatShare(node.totalNs, this.#root.totalNs);
    if (this.#isEstimate) return showTip(event, this.#nameOf(node), `About ${share} of all`);
    const isSampled = (this.store.trace.functions[node.id]?.flags ?? 0) & FLAG.kernel;
    showTip(
      event,
      this.#nameOf(node),
      `${formatDuration(node.totalNs)}, ${share} of all; self ${formatDuration(node.selfNs)}`,
      node.calls
        ? counted(node.calls, isSampled ? "kernel sample" : "timed call")
        : "No timed calls here",
      node.offCpuNs ? `${formatDuration(node.offCpuNs)} off the CPU` : "",
    );
  }
}
