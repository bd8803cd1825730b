// The whole run in one strip: how many calls each moment had, and where the view is.

import { byId, followDrag, startDrawing } from "./dom.js";
import { clamp } from "./format.js";
import { theme } from "./theme.js";

/** @import { Store } from "./store.js" */

/** @param {Store} store */
function drawMinimap(store) {
  const { pen, width, height } = startDrawing(byId("minimap"));
  const { activity, steps } = store.trace;
  const { from, to } = store.whole;
  /** @param {number} step */
  const x = (step) => ((step - from) / (to - from)) * width;
  /* One burst must not flatten all the rest. */
  const usual = [...activity].sort((a, b) => a - b)[Math.floor(activity.length * 0.98)];
  const most = Math.max(1, usual * 1.15);
  const area = new Path2D(`M0 ${height}`);
  activity.forEach((calls, at) => {
    for (const edge of [at, at + 1])
      area.lineTo(
        x((edge * steps) / activity.length),
        height - Math.min(1, calls / most) * (height - 7),
      );
  });
  area.lineTo(width, height);
  pen.fillStyle = theme.blocked;
  pen.fill(area);
  const left = Math.min(x(store.state.view.from), width - 2);
  const size = Math.max(2, x(store.state.view.to) - left);
  pen.fillStyle = theme.wash;
  pen.fillRect(left, 0, size, height);
  pen.fillStyle = theme.accent;
  for (const edge of [left, left + size - 2]) pen.fillRect(Math.round(edge), 0, 2, height);
  pen.beginPath();
  pen.rect(left, 0, size, height);
  pen.clip();
  pen.globalAlpha = 0.3;
  pen.fill(area);
}

/** Dragging the view moves it, dragging elsewhere chooses a new one. @param {Store} store */
export function startMinimap(store) {
  const canvas = byId("minimap");
  const { from, to } = store.whole;
  /** @param {MouseEvent} event */
  const stepAt = (event) => {
    const box = canvas.getBoundingClientRect();
    return from + clamp((event.clientX - box.left) / box.width, 0, 1) * (to - from);
  };
  canvas.addEventListener("pointerdown", (down) => {
    const { view } = store.state;
    const start = stepAt(down);
    const isInView = start > view.from && start < view.to && view.to - view.from < to - from;
    /** @param {number} shift */
    const moveBy = (shift) => store.look(view.from + shift, view.to + shift);
    followDrag(
      down,
      (event) =>
        isInView
          ? moveBy(stepAt(event) - start)
          : store.look(Math.min(start, stepAt(event)), Math.max(start, stepAt(event))),
      (hasMoved) => hasMoved || moveBy(start - (view.from + view.to) / 2),
    );
  });
  byId("whole").addEventListener("click", () => store.look(from, to));
  store.watch(["view", "theme"], () => drawMinimap(store));
  new ResizeObserver(() => drawMinimap(store)).observe(canvas);
}
