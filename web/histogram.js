// How long a function's calls took. Each bar leads to the longest call in it.

import { button, element, hideTip, showTip, withShare } from "./dom.js";
import { counted, formatDuration } from "./format.js";

/** @typedef {{place: number, count: number, longestNs: number, end: number, steps: number, thread: number}} Bar */

/** In each doubling of the duration, as in src/view/panels.c. */
const BARS_A_DOUBLING = 4;
const LEAST_BARS = 16;

/** The shortest duration in a bar. @param {number} place */
function barStartNs(place) {
  const shift = Math.max(0, Math.floor(place / BARS_A_DOUBLING) - 1);
  return (place - shift * BARS_A_DOUBLING) * 2 ** shift;
}

/** @param {number[]} flat */
export function readBars(flat) {
  /** @type {Bar[]} */
  const bars = [];
  for (let at = 0; at < flat.length; at += 6) {
    const [place, count, longestNs, end, steps, thread] = flat.slice(at, at + 6);
    bars.push({ place, count, longestNs, end, steps, thread });
  }
  return bars;
}

/**
 * Both scales are logarithmic, so that one slow call shows beside a million quick ones.
 * @param {Bar[]} bars at least one
 * @param {(bar: Bar) => void} goTo
 */
export function histogramOf(bars, goTo) {
  const spare = Math.max(0, LEAST_BARS - (bars[bars.length - 1].place - bars[0].place + 1));
  const first = Math.max(0, bars[0].place - Math.floor(spare / 2));
  const length = Math.max(LEAST_BARS, bars[bars.length - 1].place - first + 1);
  const most = Math.max(...bars.map((bar) => bar.count));
  /** @type {HTMLElement[]} */
  const columns = Array.from({ length }, () => element("span", ""));
  for (const bar of bars) {
    const [from, to] = [bar.place, bar.place + 1].map((place) => formatDuration(barStartNs(place)));
    const title = `${counted(bar.count, "call")} of ${from} to ${to}`;
    const column = button("", () => {
      hideTip();
      goTo(bar);
    });
    column.ariaLabel = title;
    column.addEventListener("pointermove", (event) =>
      showTip(event, title, `Click for the longest, ${formatDuration(bar.longestNs)}`),
    );
    column.addEventListener("pointerleave", hideTip);
    columns[bar.place - first] = withShare(
      column,
      0.08 + (0.92 * Math.log(bar.count + 1)) / Math.log(most + 1),
    );
  }
  const ticks = [0, length / 2, length].map((at) =>
    element("span", "", formatDuration(barStartNs(first + Math.round(at)))),
  );
  return [element("div", "bars", ...columns), element("div", "axis", ...ticks)];
}
