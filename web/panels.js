// The lower half of the page. It asks for the figures of the range, those in view first.

import { listingOf } from "./code.js";
import { showFunction, showItem } from "./details.js";
import { byId, element, fill, followDrag, showProblem } from "./dom.js";
import { estimateTree } from "./estimate.js";
import { Flame, readPaths } from "./flame.js";
import { clamp, formatDuration, formatMoment, formatShare } from "./format.js";
import { NO_FUNCTION } from "./model.js";
import { FunctionTable, readFigures } from "./table.js";

/** @import { Code } from "./code.js" */
/** @import { Answers } from "./details.js" */
/** @import { TreeReply } from "./flame.js" */
/** @import { Guide } from "./guide.js" */
/** @import { Question } from "./source.js" */
/** @import { Store } from "./store.js" */

/** The question that each tab shows the answer to. @type {Record<string, string>} */
const TAB_QUESTIONS = { flame: "tree", table: "functions", code: "code" };

export class Panels {
  /** @type {Answers} */
  #answers = {};
  /** For each question of this range that is settled, "" or why it failed. @type {Map<string, string>} */
  #settled = new Map();
  /** @type {{name: string, stop: AbortController} | undefined} */
  #asking;
  #codeShown = NO_FUNCTION;
  /** Whether the flame graph is an estimate for this range. */
  #hasEstimate = false;

  /** @param {Store} store @param {Guide} guide */
  constructor(store, guide) {
    this.store = store;
    this.guide = guide;
    this.flame = new Flame(store);
    this.table = new FunctionTable(store);
    this.withCode = store.trace.functions.flatMap(({ hasCode }, id) => (hasCode ? [id] : []));
    this.#startControls();
    store.watch(["range", "tid", "raw"], () => this.#forget());
    store.watch(["tab", "chosen"], () => this.#update());
    store.watch(["item", "theme"], () => this.#showSide());
    this.#forget();
  }

  #startControls() {
    const { store } = this;
    for (const tab of byId("tabs").querySelectorAll("button"))
      tab.addEventListener("click", () => store.set({ tab: tab.dataset.tab }));
    const threads = /** @type {HTMLSelectElement} */ (byId("threads"));
    const raw = /** @type {HTMLInputElement} */ (byId("raw"));
    const names = new Map(
      store.trace.threads.filter(({ tid }) => tid).map(({ tid, name }) => [tid, name]),
    );
    threads.add(new Option("All threads", "0"));
    for (const [tid, name] of names) threads.add(new Option(`${name} ${tid}`, String(tid)));
    threads.hidden = names.size < 2;
    threads.disabled = raw.disabled = Boolean(store.source.saved);
    threads.addEventListener("change", () => store.set({ tid: Number(threads.value) }));
    raw.addEventListener("change", () => store.set({ raw: raw.checked }));
    store.watch(["tid", "raw"], () => {
      threads.value = String(store.state.tid);
      raw.checked = store.state.raw;
    });
    byId("clear-range").addEventListener("click", () => store.set({ range: undefined }));
    byId("splitter").addEventListener("pointerdown", (down) =>
      followDrag(down, ({ clientY }) => {
        byId("lower").style.height = `${clamp(100 - (100 * clientY) / innerHeight, 5, 80)}%`;
      }),
    );
  }

  /** @returns {Question} */
  #scope() {
    const { range, tid, raw } = this.store.state;
    /* Half a step early, so that rounding leaves the first step in and the one after the last out. */
    const [from, to] = range
      ? [range.from, range.to].map((step) => Math.max(0, Math.round(this.store.ns(step - 0.5))))
      : [];
    return { ...(range && { from, to }), tid, raw: Number(raw) };
  }

  #forget() {
    const { store } = this;
    const { range } = store.state;
    const length = range ? store.ns(range.to - range.from) : 0;
    byId("scope").textContent = store.source.saved
      ? range
        ? "A saved page's tables don't follow the range"
        : ""
      : range
        ? `${formatDuration(length)} from ${formatMoment(store.ns(range.from), length / 100)}`
        : "Whole run. Drag above for a range";
    byId("clear-range").hidden = !range;
    this.#answers = {};
    this.#hasEstimate = false;
    this.#settled.clear();
    this.#asking?.stop.abort();
    this.#asking = undefined;
    this.#update();
  }

  #showSide() {
    showItem(this.store, this.guide);
    showFunction(this.store, this.guide, this.#answers);
  }

  /** @param {string} note */
  #say(note) {
    const isRough = this.#hasEstimate && this.store.state.tab === "flame";
    const text = isRough ? `Estimated from the timeline, with the cost of tracing. ${note}` : note;
    Object.assign(byId("panel-note"), {
      textContent: text,
      hidden: !text,
      className: isRough ? "badge" : "",
    });
    if (isRough) byId("flame-page").classList.remove("stale");
  }

  /** Until the exact tree is counted, or in its place where no server can count it. */
  async #estimate() {
    const answers = this.#answers;
    const root = await estimateTree(this.store);
    const isLate = answers !== this.#answers || (answers.pairs && !this.store.source.saved);
    if (!root || isLate) return;
    this.#hasEstimate = true;
    this.flame.show(root, true);
    this.#say("");
  }

  #update() {
    const { tab, chosen } = this.store.state;
    const wantedCode = this.withCode.includes(chosen)
      ? chosen
      : this.#codeShown === NO_FUNCTION
        ? (this.withCode[0] ?? NO_FUNCTION)
        : this.#codeShown;
    if (wantedCode !== this.#codeShown) {
      this.#codeShown = wantedCode;
      this.#settled.delete("code");
      if (this.#asking?.name === "code") this.#asking.stop.abort();
    }
    if (wantedCode === NO_FUNCTION)
      this.#settled.set(
        "code",
        "This trace holds no code. Record with --blocks GLOB or --step GLOB to see what ran of a function, or with --kernel for the kernel's.",
      );
    const outcome = this.#settled.get(TAB_QUESTIONS[tab]);
    for (const other of byId("tabs").querySelectorAll("button")) {
      const page = byId(`${other.dataset.tab}-page`);
      other.ariaSelected = String(other.dataset.tab === tab);
      page.hidden = other.dataset.tab !== tab;
      page.classList.toggle("stale", outcome !== "");
    }
    this.#say(outcome ?? "");
    this.#showSide();

    const needed = [
      TAB_QUESTIONS[tab],
      "functions",
      ...(chosen === NO_FUNCTION ? [] : ["histograms", "tree"]),
    ];
    const next = needed.find((name) => !this.#settled.has(name));
    byId("lower").ariaBusy = String(Boolean(next));
    byId("working").hidden = true;
    if (next && (!this.#asking || this.#asking.stop.signal.aborted)) void this.#ask(next);
  }

  /** @param {string} name */
  async #ask(name) {
    const stop = new AbortController();
    const question = { ...this.#scope(), ...(name === "code" && { function: this.#codeShown }) };
    /** @type {Promise<void> | undefined} */
    let estimating;
    /** @param {number} share */
    const onProgress = (share) => {
      const { laneList, state } = this.store;
      Object.assign(byId("working"), { hidden: false, value: share });
      if (name === "tree" && laneList.isWhole) estimating ??= this.#estimate().catch(showProblem);
      if (!this.#settled.has(TAB_QUESTIONS[state.tab]))
        this.#say(
          laneList.isWhole
            ? `Counting every call: ${formatShare(share, 1)}`
            : "Waiting for the timeline",
        );
    };
    this.#asking = { name, stop };
    try {
      const answer = await this.store.source.ask(name, question, {
        signal: stop.signal,
        onProgress,
      });
      if (!stop.signal.aborted) this.#settled.set(name, this.#take(name, answer));
    } catch (error) {
      if (!stop.signal.aborted)
        this.#settled.set(name, error instanceof Error ? error.message : String(error));
    }
    if (stop.signal.aborted) return;
    this.#asking = undefined;
    this.#update();
  }

  /** Returns "" or why there is nothing to show. @param {string} name @param {unknown} answer */
  #take(name, answer) {
    if (name === "functions") {
      this.#answers.figures = readFigures(this.store, /** @type {number[][]} */ (answer));
      this.table.show(this.#answers.figures);
      return this.#answers.figures.length ? "" : "No calls here.";
    }
    if (name === "tree") {
      const tree = /** @type {TreeReply} */ (answer);
      this.#answers.pairs = tree.pairs;
      if (this.store.source.saved && this.store.state.range) this.#estimate().catch(showProblem);
      this.#hasEstimate = false;
      this.flame.show(readPaths(tree.nodes), false);
      return tree.pairs.length ? "" : "No timed calls here.";
    }
    if (name === "histograms") this.#answers.histograms = /** @type {number[][]} */ (answer);
    else fill(byId("code-page"), this.#codeChooser(), ...listingOf(/** @type {Code} */ (answer)));
    return "";
  }

  #codeChooser() {
    const chooser = element("select", "");
    for (const id of this.withCode)
      chooser.add(new Option(this.store.trace.functions[id].name, String(id)));
    chooser.ariaLabel = "Function";
    chooser.value = String(this.#codeShown);
    chooser.addEventListener("change", () => this.store.set({ chosen: Number(chooser.value) }));
    return chooser;
  }
}
