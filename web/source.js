// Where answers come from: the server, or the data within a saved page.

import { functionOf, markOf, readRow, readSheet, readTrace, ROW } from "./model.js";

/** @import { Facts, Item, LaneList, RowReply, Sheet, TimelineReply } from "./model.js" */

/**
 * @typedef {Record<string, string | number>} Question
 * @typedef {{signal?: AbortSignal, onProgress?: (share: number) => void}} Patience
 * @typedef {{from: number, to: number, level: number, lanes: string, rest?: number}} SheetQuestion
 * @typedef {{step: number, lane: number, row: number, backwards: number}} Place
 * @typedef {{text?: string, function?: number, flow?: string}} Wanted
 *
 * @typedef {object} Saved
 * @property {Facts} facts
 * @property {LaneList} lanes
 * @property {TimelineReply} timeline
 * @property {Record<string, unknown>} code
 * @property {number} from
 * @property {number} to
 * @property {number} tid
 * @property {number} raw
 *
 * @typedef {object} Source
 * @property {Saved} [saved]
 * @property {(name: string, question?: Question, patience?: Patience) => Promise<unknown>} ask
 * @property {(question: SheetQuestion) => Promise<Sheet>} sheet
 * @property {(wanted: Wanted, place: Place, patience?: Patience) => Promise<Item | undefined>} find
 */

const NOT_YET = 202;

/** @type {Source["ask"]} */
async function askServer(name, question = {}, { signal, onProgress } = {}) {
  const query = Object.entries(question).map(
    ([key, value]) => `${key}=${encodeURIComponent(value)}`,
  );
  for (;;) {
    const response = await fetch(`${name}?${query.join("&")}`, { signal }).catch(() => undefined);
    signal?.throwIfAborted();
    if (!response || response.status === 403)
      throw new Error("The server has stopped. Run `fluoro view` again, and open its new URL.");
    const answer = await response.json();
    if (!response.ok) throw new Error(answer);
    if (response.status !== NOT_YET) return answer;
    onProgress?.(answer);
  }
}

/** @returns {Source} */
export function serverSource() {
  return {
    ask: askServer,
    async sheet(question) {
      const reply = /** @type {TimelineReply} */ (await askServer("timeline", question));
      return readSheet(reply, question.from, question.to);
    },
    async find(wanted, place, patience) {
      const row = await askServer("find", { ...wanted, ...place }, patience);
      return row ? readRow(/** @type {RowReply} */ (row))[0] : undefined;
    },
  };
}

/** @param {Saved} saved @returns {Source} */
export function savedSource(saved) {
  const sheet = readSheet(saved.timeline, -Infinity, Infinity);
  const { functions } = readTrace(saved.facts);
  return {
    saved,
    sheet: async () => sheet,
    async ask(name, question = {}) {
      const answer = name === "code" ? saved.code[question.function] : Reflect.get(saved, name);
      if (!answer) throw new Error("This was left out of the saved page.");
      return answer;
    },
    async find(wanted, { step, lane, row, backwards }) {
      const text = wanted.text?.toLowerCase();
      const named = functions.map(({ searched }, id) =>
        text ? searched.includes(text) : id === wanted.function,
      );
      /** @param {Item} item */
      const matches = (item) =>
        item.row === ROW.flow
          ? markOf(item).number === wanted.flow
          : item.row === ROW.event
            ? text && markOf(item).text.toLowerCase().includes(text)
            : named[functionOf(item)];
      /** @type {(a: Pick<Item, "start" | "lane" | "row">, b: Item) => boolean} */
      const precedes = (a, b) =>
        (backwards ? -1 : 1) * (a.start - b.start || a.lane - b.lane || a.row - b.row) < 0;
      const origin = { start: step, lane, row };
      /** @type {Item | undefined} */
      let best;
      for (const items of sheet.rows.values())
        for (const item of items)
          if (matches(item) && precedes(origin, item) && (!best || precedes(item, best)))
            best = item;
      return best;
    },
  };
}
