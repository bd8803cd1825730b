// What the user has chosen. All of it is in the URL after the `#`, so that a link restores it.

import { clamp } from "./format.js";
import { functionOf, NO_FUNCTION, readLanes, readTrace } from "./model.js";
import { MUTED_COLOUR } from "./theme.js";

/** @import { Facts, Item, LaneList } from "./model.js" */
/** @import { Source } from "./source.js" */
/** @typedef {ReturnType<typeof usualState>} State */

/** Browsers refuse more than a few changes of the URL a second. */
const LINK_DELAY_MS = 250;
const NARROWEST_VIEW_NS = 20;

function usualState() {
  return {
    view: { from: 0, to: 1 },
    scroll: 0,
    /** Lanes that are folded, or opened to their whole depth. @type {Record<number, string>} */
    folds: {},
    /** @type {{from: number, to: number} | undefined} */
    range: undefined,
    /** The one thread that the lower panel counts, or 0. */
    tid: 0,
    raw: false,
    /** @type {Item | undefined} */
    item: undefined,
    chosen: NO_FUNCTION,
    tab: "flame",
    sort: "cpu",
    /** The path of functions to the top of the flame graph. @type {number[]} */
    flameRoot: [],
    search: "",
    theme: "",
  };
}

export class Store {
  state = usualState();
  /** @type {{keys: string[], listener: () => void}[]} */
  #watchers = [];
  #linkTimer = 0;

  /** @param {Source} source @param {Facts} facts @param {LaneList} laneList */
  constructor(source, facts, laneList) {
    this.source = source;
    this.trace = readTrace(facts);
    this.laneList = laneList;
    this.lanes = readLanes(laneList);
    const from = source.saved?.from ?? 0;
    /** All that can be viewed. */
    this.whole = { from, to: Math.max(from + 1, source.saved?.to ?? this.trace.steps) };
    this.state.view = this.whole;
    /** Of each function; those that a search leaves out are grey. */
    this.colours = this.trace.functions.map(({ colour }) => colour);
    this.watch(["search"], () => {
      const text = this.state.search.toLowerCase();
      this.colours = this.trace.functions.map(({ searched, colour }) =>
        searched.includes(text) ? colour : MUTED_COLOUR,
      );
    });
  }

  /** @param {(keyof State | "lanes")[]} keys @param {() => void} listener */
  watch(keys, listener) {
    this.#watchers.push({ keys, listener });
  }

  /** @param {string[]} changed */
  #tell(changed) {
    for (const { keys, listener } of this.#watchers)
      if (keys.some((key) => changed.includes(key))) listener();
  }

  /** @param {Partial<State>} changes */
  set(changes) {
    const changed = Object.entries(changes).filter(
      ([key, value]) => JSON.stringify(value) !== JSON.stringify(Reflect.get(this.state, key)),
    );
    if (!changed.length) return;
    Object.assign(this.state, changes);
    this.#tell(changed.map(([key]) => key));
    clearTimeout(this.#linkTimer);
    this.#linkTimer = setTimeout(() => history.replaceState(null, "", this.link()), LINK_DELAY_MS);
  }

  /** @param {LaneList} laneList */
  setLanes(laneList) {
    this.laneList = laneList;
    this.lanes = readLanes(laneList);
    this.#tell(["lanes"]);
  }

  /** @param {Item | undefined} item */
  select(item) {
    const id = item ? functionOf(item) : NO_FUNCTION;
    this.set({ item, chosen: id === NO_FUNCTION ? this.state.chosen : id });
  }

  /** @param {number} span */
  #allowedSpan(span) {
    const most = this.whole.to - this.whole.from;
    return clamp(span, Math.min(most, Math.max(2, NARROWEST_VIEW_NS / this.trace.stepNs)), most);
  }

  /** @param {number} from @param {number} to */
  look(from, to) {
    const span = this.#allowedSpan(to - from);
    const start = clamp((from + to - span) / 2, this.whole.from, this.whole.to - span);
    this.set({ view: { from: start, to: start + span } });
  }

  /** With a margin. @param {number} from @param {number} to */
  lookAround(from, to) {
    const margin = Math.max((to - from) * 0.15, 2);
    this.look(from - margin, to + margin);
  }

  /** @param {number} factor @param {number} anchor the share of the width that stays in place */
  zoom(factor, anchor) {
    const { from, to } = this.state.view;
    const span = this.#allowedSpan((to - from) * factor);
    const start = from + (to - from - span) * anchor;
    this.look(start, start + span);
  }

  /** @param {number} share of the width */
  pan(share) {
    const { from, to } = this.state.view;
    this.look(from + (to - from) * share, to + (to - from) * share);
  }

  /** @param {number} steps */
  ns(steps) {
    return steps * this.trace.stepNs;
  }

  link() {
    const { view, range, item, folds, ...state } = this.state;
    const parts = {
      from: Math.round(this.ns(view.from)),
      to: Math.round(this.ns(view.to)),
      range: range && `${range.from}.${range.to}`,
      item: item && `${item.lane}.${item.row}.${item.start}.${item.end}`,
      function: state.chosen !== NO_FUNCTION && String(state.chosen),
      folds: Object.entries(folds)
        .map((fold) => fold.join("-"))
        .join("."),
      scroll: Math.round(state.scroll),
      tid: state.tid,
      raw: Number(state.raw),
      tab: state.tab !== "flame" && state.tab,
      sort: state.sort !== "cpu" && state.sort,
      flame: state.flameRoot.join("."),
      search: state.search,
      theme: state.theme,
    };
    const given = Object.entries(parts).flatMap(([key, value]) =>
      value ? [[key, String(value)]] : [],
    );
    const url = new URL(location.href);
    url.hash = new URLSearchParams(given).toString();
    return url.href;
  }

  /**
   * Takes the state from a link. Returns what only the timeline can find.
   * @param {string} hash
   */
  follow(hash) {
    const parts = new URLSearchParams(hash.slice(1));
    /** @param {string} key */
    const numbers = (key) =>
      (parts.get(key)?.split(".") ?? [])
        .map(Number)
        .filter((n) => Number.isSafeInteger(n) && n >= 0);
    const [from = 0] = numbers("from");
    const [to = this.ns(this.whole.to)] = numbers("to");
    const [chosen] = numbers("function");
    const range = numbers("range");
    const folds = [...(parts.get("folds") ?? "").matchAll(/(\d+)-(shut|open)/g)];
    this.look(from / this.trace.stepNs, to / this.trace.stepNs);
    this.set({
      range: range[1] > range[0] ? { from: range[0], to: range[1] } : undefined,
      item: undefined,
      chosen: chosen in this.trace.functions ? chosen : NO_FUNCTION,
      folds: Object.fromEntries(folds.map(([, lane, fold]) => [lane, fold])),
      scroll: numbers("scroll")[0] ?? 0,
      tid: this.source.saved?.tid ?? numbers("tid")[0] ?? 0,
      raw: Boolean(this.source.saved?.raw ?? numbers("raw")[0]),
      tab: ["table", "code"].find((tab) => tab === parts.get("tab")) ?? "flame",
      sort: parts.get("sort") ?? "cpu",
      flameRoot: numbers("flame"),
      search: parts.get("search") ?? "",
      theme: ["light", "dark"].find((name) => name === parts.get("theme")) ?? this.state.theme,
    });
    return {
      item: numbers("item"),
      tid: numbers("thread")[0],
      hasView: parts.has("from") || parts.has("to"),
    };
  }
}
