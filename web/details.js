// The side panel: the selected item, and the chosen function's figures, histogram and neighbours.

import { button, byId, element, factList, fill, showProblem, withShare } from "./dom.js";
import { formatCount, formatDuration, formatMoment, formatShortCount } from "./format.js";
import { histogramOf, readBars } from "./histogram.js";
import { laneTitle } from "./layout.js";
import { FLAG, functionOf, NO_FUNCTION, ROW } from "./model.js";
import { functionLabel, functionRow, timeText } from "./table.js";
import { durationOf, notesOn, titleOf } from "./wording.js";

/** @import { Guide } from "./guide.js" */
/** @import { Store } from "./store.js" */
/** @import { Figures } from "./table.js" */
/** Those of the range that have come in. @typedef {{figures?: Figures[], pairs?: number[], histograms?: number[][]}} Answers */

const MOST_NEIGHBOURS = 40;

/** @type {[number, string][]} */
const FLAG_NOTES = [
  [FLAG.systemCall, "A system call."],
  [FLAG.kernel, "In the kernel, and only seen in samples."],
  [FLAG.uncounted, "It has no probes: only samples saw it, and its calls are unknown."],
  [FLAG.import, "An import of the guest."],
  [FLAG.inexact, "Calls through a pointer may be missing."],
  [FLAG.muted, "It was muted: later calls are missing, and only samples show their time."],
  [FLAG.brief, "It is too short to measure, so only samples show its time."],
];

/** @param {Store} store @param {Guide} guide */
export function showItem(store, guide) {
  const { item } = store.state;
  const lane = item && store.lanes[item.lane];
  if (!item || !lane) return fill(byId("item"));
  const id = functionOf(item);
  const duration = durationOf(store, item);
  /** @param {boolean} backwards */
  const go = (backwards) =>
    (item.row === ROW.flow
      ? guide.followFlow(backwards)
      : id === NO_FUNCTION
        ? guide.stepAlong(backwards)
        : guide.find({ function: id }, backwards)
    ).catch(showProblem);
  fill(
    byId("item"),
    element("h2", "", ...(id === NO_FUNCTION ? [titleOf(store, item)] : functionLabel(store, id))),
    factList([
      duration !== "" && ["Took, as recorded", duration],
      [duration ? "Started at" : "At", formatMoment(store.ns(item.start), 1)],
      ["On", `${laneTitle(store, lane)[0]} ${store.trace.threads[lane.thread].tid}`],
    ]),
    ...notesOn(item).map((note) => element("p", "", note)),
    element(
      "div",
      "actions",
      button("Zoom to it", () => guide.focus()),
      duration && !store.source.saved && button("Use as range", () => guide.markRange()),
      button("‹ Previous", () => go(true)),
      button("Next ›", () => go(false)),
    ),
  );
}

/** @param {Store} store @param {string} title @param {number[]} pairs @param {0 | 1} side of the pair that is listed */
function neighbours(store, title, pairs, side) {
  /** @type {{id: number, calls: number, totalNs: number}[]} */
  const found = [];
  for (let at = 0; at < pairs.length; at += 4)
    if (pairs[at + 1 - side] === store.state.chosen && pairs[at + side] !== NO_FUNCTION)
      found.push({ id: pairs[at + side], calls: pairs[at + 2], totalNs: pairs[at + 3] });
  if (!found.length) return [];
  found.sort((a, b) => b.totalNs - a.totalNs || b.calls - a.calls);
  const rows = found
    .slice(0, MOST_NEIGHBOURS)
    .map(({ id, calls, totalNs }) =>
      functionRow(
        store,
        id,
        element("td", "soft", `×${formatShortCount(calls)}`),
        withShare(element("td", "share", formatDuration(totalNs)), totalNs / found[0].totalNs),
      ),
    );
  const rest = found.length - rows.length;
  return [
    element("h3", "", title),
    element("table", title.toLowerCase(), ...rows),
    rest > 0 && element("p", "soft", `and ${formatCount(rest)} more`),
  ];
}

/** @param {Figures} row */
function figureList(row) {
  /** @param {string} title @param {Parameters<typeof timeText>[1]} column @returns {[string, string] | false} */
  const time = (title, column) => timeText(row, column) !== "" && [title, timeText(row, column)];
  return factList([
    row.isCounted && ["Calls", formatCount(row.calls)],
    row.timedCalls < row.calls && ["Timed", formatCount(row.timedCalls)],
    time("CPU", "cpu"),
    row.samples > 0 && ["Samples", `${formatCount(row.samples)}, ± ${formatDuration(row.error)}`],
    time("Self", "self"),
    time("Total", "total"),
    time("p50", "p50"),
    time("p99", "p99"),
    time("Max", "max"),
    time("Off CPU", "offCpu"),
  ]);
}

/** With nothing chosen, where to start. @param {Store} store @param {Figures[]} figures */
function heaviest(store, figures) {
  const rows = [...figures]
    .sort((a, b) => b.cpu - a.cpu || b.self - a.self || b.calls - a.calls)
    .slice(0, 12);
  const column = rows[0].cpu < 0 ? "self" : "cpu";
  return [
    element(
      "h2",
      "",
      column === "cpu" ? "Most CPU time" : store.trace.calls ? "Most self time" : "Most calls",
    ),
    element("p", "soft", "Choose a function for its histogram, callers and callees."),
    element(
      "table",
      "",
      ...rows.map((row) =>
        functionRow(
          store,
          row.id,
          element("td", "soft", row.isCounted && `×${formatShortCount(row.calls)}`),
          withShare(element("td", "hot", timeText(row, column)), row[column] / rows[0][column]),
        ),
      ),
    ),
  ];
}

/** @param {Store} store @param {Guide} guide @param {Answers} answers */
export function showFunction(store, guide, { figures, pairs = [], histograms }) {
  const { chosen, item } = store.state;
  if (chosen === NO_FUNCTION)
    return fill(byId("function"), ...(figures?.length ? heaviest(store, figures) : []));
  const { module, source, flags, hasCode } = store.trace.functions[chosen];
  const row = figures?.find(({ id }) => id === chosen);
  const bars = readBars(histograms?.[chosen] ?? []);
  const notes = FLAG_NOTES.filter(([flag]) => flags & flag).map(([, note]) => note);
  if (row?.isMostlyProbes)
    notes.push("Its self time is mostly that of the probes, and so is rough.");
  if (figures && !row && !(flags & FLAG.kernel)) notes.push("It has no calls in this range.");
  fill(
    byId("function"),
    !(item && functionOf(item) === chosen) && element("h2", "", ...functionLabel(store, chosen)),
    element(
      "p",
      "soft",
      [module, source.slice(source.lastIndexOf("/") + 1)].filter(Boolean).join(" · "),
    ),
    row && figureList(row),
    notes.length > 0 && element("p", "soft", notes.join(" ")),
    hasCode &&
      element(
        "div",
        "actions",
        button("Show its code", () => store.set({ tab: "code" })),
      ),
    (bars.length > 0 || !histograms) &&
      element("h3", "", histograms ? "Durations" : "Durations: counting…"),
    ...(bars.length
      ? histogramOf(bars, (bar) => guide.goToCall(chosen, bar).catch(showProblem))
      : []),
    ...neighbours(store, "Callers", pairs, 0),
    ...neighbours(store, "Callees", pairs, 1),
  );
}
