// Builds elements. Text only ever goes in as text nodes, so nothing in a trace can become markup.

/** @typedef {Node | string | false | null | undefined} Child */

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {Element} parent @param {Child[]} children */
export function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  fill(made, ...children);
  return made;
}

/** @param {string} label @param {() => void} action */
export function button(label, action) {
  const made = element("button", "", label);
  made.addEventListener("click", action);
  return made;
}

/**
 * Gives it a bar of this length behind its text.
 * @template {HTMLElement} Target
 * @param {Target} target
 * @param {number} share
 */
export function withShare(target, share) {
  target.style.setProperty("--share", `${100 * Math.min(1, share || 0)}%`);
  return target;
}

/** @param {([string, string] | false)[]} facts */
export function factList(facts) {
  const entries = facts.map(
    (fact) => fact && element("div", "", element("dt", "", fact[0]), element("dd", "", fact[1])),
  );
  return element("dl", "facts", ...entries);
}

/** @param {MouseEvent} event @param {string} title @param {string[]} lines */
export function showTip(event, title, ...lines) {
  const tip = byId("tip");
  fill(tip, element("b", "", title), ...lines.map((line) => line && element("div", "soft", line)));
  tip.hidden = false;
  tip.style.left = "0";
  const below = event.clientY + 18;
  const fitsBelow = below + tip.offsetHeight < innerHeight;
  tip.style.top = `${fitsBelow ? below : event.clientY - tip.offsetHeight - 8}px`;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 6))}px`;
}

export function hideTip() {
  byId("tip").hidden = true;
}

/** @param {unknown} error */
export function showProblem(error) {
  byId("problem").textContent = error instanceof Error ? error.message : String(error);
  byId("problem").hidden = false;
}

/**
 * A cleared canvas to draw on in CSS pixels, as sharp as the screen.
 * @param {HTMLElement} target
 */
export function startDrawing(target) {
  const canvas = /** @type {HTMLCanvasElement} */ (target);
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
  if (canvas.width !== across || canvas.height !== down)
    Object.assign(canvas, { width: across, height: down });
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.textRendering = "optimizeSpeed"; // no ligatures, such as 0×1f for 0x1f
  pen.textBaseline = "middle";
  return { pen, width, height };
}

/**
 * Draws as much of the text as fits.
 * @param {CanvasRenderingContext2D} pen
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} room
 * @param {boolean} [keepsEnd] as suits the names of functions, which often start alike
 */
export function drawLabel(pen, text, x, y, room, keepsEnd) {
  /** @param {number} length */
  const cut = (length) => (keepsEnd ? `…${text.slice(-length)}` : `${text.slice(0, length)}…`);
  let shown = text.length > room / 2 ? cut(Math.ceil(room / 2)) : text;
  for (let width; (width = pen.measureText(shown).width) > room;) {
    const length = Math.min(shown.length - 2, Math.floor((shown.length * room) / width) - 1);
    if (length < 3) return;
    shown = cut(length);
  }
  pen.fillText(shown, x, y);
}

/**
 * Follows the pointer until it is released.
 * @param {PointerEvent} down
 * @param {(event: PointerEvent) => void} move is called once it has left its first few pixels
 * @param {(hasMoved: boolean) => void} [release]
 */
export function followDrag(down, move, release) {
  const stop = new AbortController();
  const options = { signal: stop.signal };
  let hasMoved = false;
  const end = () => {
    stop.abort();
    release?.(hasMoved);
  };
  /** @param {PointerEvent} event */
  const follow = (event) => {
    hasMoved ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 3;
    if (hasMoved) move(event);
  };
  /** @type {Element} */ (down.target).setPointerCapture(down.pointerId);
  addEventListener("pointermove", follow, options);
  addEventListener("pointerup", end, options);
  addEventListener("pointercancel", end, options);
}
