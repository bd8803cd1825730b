// The keyboard, with the keys that Perfetto has for the same things.

import { byId, hideTip, showProblem } from "./dom.js";
import { NO_FUNCTION } from "./model.js";

/** @import { Guide } from "./guide.js" */
/** @import { Store } from "./store.js" */
/** @import { Timeline } from "./timeline.js" */

/** While a key is held. Nine powers of ten lie between a second and a call. */
const DOUBLINGS_A_SECOND = 6;
const WIDTHS_A_SECOND = 1.2;
/** A tap moves as far as holding the key for this long. */
const TAP_SECONDS = 0.08;

/** By their place on the keyboard, whatever its layout. @param {Store} store @param {Timeline} timeline */
function startMovingKeys(store, timeline) {
  /** @type {Record<string, (seconds: number) => void>} */
  const moves = {
    KeyW: (seconds) => store.zoom(2 ** (-DOUBLINGS_A_SECOND * seconds), timeline.anchor),
    KeyS: (seconds) => store.zoom(2 ** (DOUBLINGS_A_SECOND * seconds), timeline.anchor),
    KeyA: (seconds) => store.pan(-WIDTHS_A_SECOND * seconds),
    KeyD: (seconds) => store.pan(WIDTHS_A_SECOND * seconds),
  };
  /** For each key that is down, the time up to which it has moved the view. @type {Map<string, number>} */
  const held = new Map();
  /** @param {number} now */
  const go = (now) => {
    for (const [code, since] of held) {
      if (now <= since) continue;
      moves[code](Math.min((now - since) / 1000, TAP_SECONDS));
      held.set(code, now);
    }
    if (held.size) requestAnimationFrame(go);
  };
  addEventListener("keyup", (event) => held.delete(event.code));
  addEventListener("blur", () => held.clear());
  /** @param {string} code */
  return (code) => {
    if (!(code in moves)) return false;
    if (held.has(code)) return true;
    if (!held.size) requestAnimationFrame(go);
    held.set(code, performance.now() + TAP_SECONDS * 1000);
    moves[code](TAP_SECONDS);
    hideTip();
    return true;
  };
}

/** @param {Store} store @param {Timeline} timeline @param {Guide} guide */
export function startKeys(store, timeline, guide) {
  const move = startMovingKeys(store, timeline);
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  /** @type {Record<string, (event: KeyboardEvent) => unknown>} */
  const actions = {
    0: () => store.look(store.whole.from, store.whole.to),
    f: () => guide.focus(),
    m: () => guide.markRange(),
    q: () => byId("lower").toggleAttribute("hidden"),
    ",": () => guide.stepAlong(true),
    ".": () => guide.stepAlong(false),
    "[": () => guide.followFlow(true),
    "]": () => guide.followFlow(false),
    "/": () => search.select(),
    "?": () => byId("help").togglePopover(),
    enter: (event) =>
      store.state.search && guide.find({ text: store.state.search }, event.shiftKey),
    escape: () => store.set({ item: undefined, range: undefined, chosen: NO_FUNCTION }),
  };
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const { target } = event;
    if (event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph")))
      return;
    if (target === search && key === "escape") {
      event.preventDefault(); // which would empty it
      search.blur();
    }
    if (target === search ? key !== "enter" : key === "enter" && target !== document.body) return;
    if (key === "escape" && document.querySelector(":popover-open")) return;
    if (Object.hasOwn(actions, key)) Promise.resolve(actions[key](event)).catch(showProblem);
    else if (!move(event.code)) return;
    event.preventDefault();
  });
}
