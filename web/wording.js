// An item of the timeline in words, the same in its tip and in the side panel.

import { counted, formatDuration, formatValue, printable } from "./format.js";
import { endOfCall, functionOf, isInherited, markOf, PAYLOAD, ROW, valuesOf } from "./model.js";

/** @import { Item } from "./model.js" */
/** @import { Store } from "./store.js" */

/** In the order of enum frame_end. */
const END_NOTES = [
  "",
  "Unwound by an exception, longjmp, thread exit or exec.",
  "Its end was not seen, and is inferred.",
  "Still running when its process or the recording ended.",
  "Its end is in a part of the file that is cut off or damaged.",
  "It goes on into the part that is still being read.",
];

/** @param {Item} item */
function markTitle(item) {
  const { number, text } = markOf(item);
  switch (item.row) {
    case ROW.offCpu:
      return item.what === PAYLOAD.preempted ? "preempted" : "blocked";
    case ROW.pause:
      return "waiting for the recorder";
    case ROW.event:
      return (
        (item.what === PAYLOAD.typedEvent ? `type ${number}: ` : "") +
        (printable(text) || "empty event")
      );
    case ROW.frame:
      return "a frame starts";
    case ROW.flow:
      return `flow ${number} ${["begins", "passes", "ends"][item.what - PAYLOAD.flowBegin]}`;
    case ROW.sample:
      return printable(text);
    default:
      return `${counted(Number(number), item.what === PAYLOAD.kernelLost ? "kernel record" : "event")} lost`;
  }
}

/** @param {Store} store @param {Item} item */
export function titleOf(store, item) {
  if (item.row < ROW.callsEnd) return store.trace.functions[functionOf(item)].name;
  if (item.row !== ROW.counter) return markTitle(item);
  return `${store.lanes[item.lane].name} = ${formatValue(item.what)}`;
}

/** "" for what takes no time. @param {Store} store @param {Item} item */
export function durationOf(store, item) {
  if (item.row > ROW.pause) return "";
  const steps = item.end - item.start;
  return steps ? formatDuration(store.ns(steps)) : `< ${formatDuration(Math.ceil(store.ns(1)))}`;
}

/** @param {Item} item */
export function notesOn(item) {
  if (item.row === ROW.counter) {
    if (!Array.isArray(item.detail)) return [];
    const [low, high] = item.detail.map((value) => formatValue(Number(value ?? NaN)));
    return [`The last of several values, from ${low} to ${high}.`];
  }
  if (item.row < ROW.callsEnd) {
    const { argument, values } = valuesOf(item);
    const notes = [
      printable(values),
      argument && `Argument ${argument} (0x${BigInt(argument).toString(16)})`,
      isInherited(item) ? "Already running at the attach or fork, so it counts as no call." : "",
      END_NOTES[endOfCall(item)],
    ];
    return notes.filter(Boolean);
  }
  const { merged } = markOf(item);
  return merged ? [`It stands for ${counted(merged, "other")} close by.`] : [];
}
