// The table of functions, with the figures of `fluoro report`.

import { button, byId, element, fill, withShare } from "./dom.js";
import { formatCount, formatDuration } from "./format.js";
import { FLAG } from "./model.js";
import { MUTED_COLOUR, palette } from "./theme.js";

/** @import { Store } from "./store.js" */
/** @typedef {ReturnType<typeof readFigures>[number]} Figures */
/** @typedef {"name" | "module" | "calls" | "cpu" | "self" | "total" | "p50" | "p99" | "max" | "offCpu"} Column */

const ROWS_AT_ONCE = 200;

/** @type {[Column, string, string][]} */
const COLUMNS = [
  ["name", "Function", "left name"],
  ["module", "Module", "left wide"],
  ["calls", "Calls", "wide"],
  ["cpu", "CPU", ""],
  ["self", "Self", ""],
  ["total", "Total", ""],
  ["p50", "p50", ""],
  ["p99", "p99", ""],
  ["max", "Max", ""],
  ["offCpu", "Off CPU", ""],
];

/** Times are in nanoseconds; `cpu` is negative where it is unknown. @param {Store} store @param {number[][]} rows */
export function readFigures(store, rows) {
  return rows.map(
    ([
      id,
      calls,
      self,
      total,
      min,
      p50,
      p99,
      max,
      offCpu,
      isTimed,
      isMostlyProbes,
      cpu,
      timedCalls,
      samples,
      error,
    ]) => {
      const { name, module, flags } = store.trace.functions[id];
      return {
        id,
        name,
        module,
        calls,
        self,
        total,
        min,
        p50,
        p99,
        max,
        offCpu,
        isTimed,
        isMostlyProbes,
        cpu,
        timedCalls,
        samples,
        error,
        isCounted: !(flags & FLAG.uncounted),
      };
    },
  );
}

/** Empty where it is unknown. @param {Figures} row @param {Exclude<Column, "name" | "module" | "calls">} column */
export function timeText(row, column) {
  const isOfCalls = column === "p50" || column === "p99" || column === "max";
  const isKnown = isOfCalls ? row.timedCalls > 0 : row[column] >= (column === "offCpu" ? 1 : 0);
  return row.isTimed && isKnown ? formatDuration(row[column]) : "";
}

/** Its name, after a square of its colour. @param {Store} store @param {number} id */
export function functionLabel(store, id) {
  const { name, colour } = store.trace.functions[id];
  const swatch = element("span", "swatch");
  swatch.style.background = palette[colour];
  return [swatch, name];
}

/** A row that chooses the function. @param {Store} store @param {number} id @param {HTMLElement[]} cells */
export function functionRow(store, id, ...cells) {
  const name = element("td", "left", ...functionLabel(store, id));
  name.title = store.trace.functions[id].name;
  const row = element("tr", "pick", name, ...cells);
  const choose = () => store.set({ chosen: id, item: undefined });
  row.tabIndex = 0;
  row.dataset.function = String(id);
  row.addEventListener("click", choose);
  row.addEventListener("keydown", (event) => event.key === "Enter" && choose());
  return row;
}

export class FunctionTable {
  /** @type {Figures[]} */
  #figures = [];
  #most = ROWS_AT_ONCE;

  /** @param {Store} store */
  constructor(store) {
    this.store = store;
    store.watch(["sort", "search", "theme"], () => this.show(this.#figures));
    store.watch(["chosen"], () => this.#markChosen());
  }

  /** @param {Figures[]} figures */
  show(figures) {
    this.#figures = figures;
    this.#most = ROWS_AT_ONCE;
    this.#render();
  }

  #markChosen() {
    for (const row of byId("table-page").querySelectorAll("tr"))
      row.classList.toggle("chosen", row.dataset.function === String(this.store.state.chosen));
  }

  #columns() {
    const knowsCpu = this.#figures.some(({ cpu }) => cpu >= 0);
    return COLUMNS.filter(
      ([key]) => (key !== "offCpu" || this.store.trace.hasSwitches) && (key !== "cpu" || knowsCpu),
    );
  }

  /** A sort is a column's key, after a `-` if it is the other way round than usual. */
  #order() {
    const { sort } = this.store.state;
    const key = this.#columns().find(([other]) => other === sort.replace("-", ""))?.[0] ?? "self";
    return { key, rises: (key === "name" || key === "module") !== sort.startsWith("-") };
  }

  /** @param {[Column, string, string]} column */
  #head([key, title, className]) {
    const { store } = this;
    const order = this.#order();
    const arrow = order.key !== key ? "" : order.rises ? " ↑" : " ↓";
    const head = element(
      "th",
      className,
      button(title + arrow, () =>
        store.set({
          sort: order.key === key && !store.state.sort.startsWith("-") ? `-${key}` : key,
        }),
      ),
    );
    if (arrow) head.ariaSort = order.rises ? "ascending" : "descending";
    return head;
  }

  #render() {
    const { store } = this;
    const { key, rises } = this.#order();
    const columns = this.#columns();
    const rows = this.#figures
      .filter(({ id }) => store.colours[id] !== MUTED_COLOUR)
      .sort(
        (a, b) =>
          (rises ? 1 : -1) * (Number(a[key] > b[key]) - Number(a[key] < b[key])) ||
          b.calls - a.calls,
      );
    /** @param {"calls" | "cpu" | "self" | "total"} column */
    const mostOf = (column) => rows.reduce((most, row) => Math.max(most, row[column]), 0);
    const most = {
      calls: mostOf("calls"),
      cpu: mostOf("cpu"),
      self: mostOf("self"),
      total: mostOf("total"),
    };
    /** @param {Figures} row @param {Column} column */
    const cell = (row, column) => {
      if (column === "name" || column === "module") return element("td", "left soft", row[column]);
      if (column === "calls")
        return withShare(
          element("td", "share", row.isCounted ? formatCount(row.calls) : "sampled"),
          row.calls / most.calls,
        );
      const text = timeText(row, column);
      if (column !== "cpu" && column !== "self" && column !== "total")
        return element("td", "", text);
      return withShare(
        element("td", column === "total" ? "share" : "hot", text),
        row[column] / most[column],
      );
    };
    const body = rows
      .slice(0, this.#most)
      .map((row) =>
        functionRow(store, row.id, ...columns.slice(1).map(([column]) => cell(row, column))),
      );
    const showMore = () => {
      this.#most *= 4;
      this.#render();
    };
    fill(
      byId("table-page"),
      element(
        "table",
        "",
        element("thead", "", element("tr", "", ...columns.map((column) => this.#head(column)))),
        element("tbody", "", ...body),
      ),
      rows.length > this.#most && button(`Show more of ${formatCount(rows.length)}`, showMore),
    );
    this.#markChosen();
  }
}
