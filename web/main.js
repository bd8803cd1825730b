// Starts the page, and runs its header.

import { byId, element, fill, showProblem } from "./dom.js";
import { counted, formatDuration, printable } from "./format.js";
import { Guide } from "./guide.js";
import { startKeys } from "./keys.js";
import { startMinimap } from "./minimap.js";
import { Panels } from "./panels.js";
import { savedSource, serverSource } from "./source.js";
import { Store } from "./store.js";
import { applyTheme, MUTED_COLOUR } from "./theme.js";
import { Timeline } from "./timeline.js";

/** @import { Facts, LaneList } from "./model.js" */

/** While the server first reads the trace. */
const LANES_POLL_MS = 250;

/** All that the user should know before trusting the picture. @param {Store} store */
function showWarnings({ trace, laneList, source, ...store }) {
  const level = source.saved?.timeline.level;
  const notes = [
    !trace.isComplete &&
      "The trace is incomplete: it was cut short, or ended before the program did.",
    laneList.hasGaps && "The file is damaged. This shows the parts that are whole.",
    trace.lostEvents &&
      `The recording lost ${counted(trace.lostEvents, "event")}, so counts are too low.`,
    trace.untimedCalls &&
      `The timeline leaves out ${counted(trace.untimedCalls, "call")} that were only counted. Samples give their time.`,
    level &&
      `This saved page merges calls and events shorter than ${formatDuration(Math.ceil(2 ** (level - 1) * trace.stepNs))} on its timeline. Its tables count them all.`,
    store.whole.to - store.whole.from < trace.steps &&
      "This saved page holds only a part of the run.",
    ...trace.notes.map(printable),
  ].flatMap((note) => (note ? [element("p", "", note)] : []));
  fill(byId("notes"), element("h2", "", "Notes on this trace"), ...notes);
  byId("warnings").textContent = counted(notes.length, "note");
  byId("warnings").hidden = !notes.length;
}

/** @param {Store} store */
function startHeader(store) {
  const { trace } = store;
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  const threads = new Set(trace.threads.map(({ tid }) => tid).filter(Boolean)).size;
  document.title = `${printable(trace.file)} – fluoro`;
  byId("command").textContent = byId("command").title = printable(trace.command || trace.file);
  byId("totals").textContent = [
    formatDuration(store.ns(trace.steps)),
    counted(trace.calls + trace.untimedCalls, "call"),
    counted(threads, "thread"),
  ].join(" · ");
  search.addEventListener("input", () => store.set({ search: search.value }));
  store.watch(["search"], () => {
    if (search.value !== store.state.search) search.value = store.state.search;
    const matches = store.colours.slice(0, -1).filter((colour) => colour !== MUTED_COLOUR).length;
    byId("found").textContent = store.state.search && counted(matches, "function");
  });
  byId("theme").addEventListener("click", () =>
    store.set({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" }),
  );
  byId("copy").addEventListener("click", () => {
    navigator.clipboard.writeText(store.link()).then(() => {
      byId("copy").textContent = "Copied";
      setTimeout(() => (byId("copy").textContent = "Copy link"), 1500);
    }, showProblem);
  });
  store.watch(["lanes"], () => showWarnings(store));
  showWarnings(store);
}

/** @param {Store} store */
async function awaitWholeTrace(store) {
  for (let delay = 20; !store.laneList.isWhole; delay = Math.min(2 * delay, LANES_POLL_MS)) {
    await new Promise((resolve) => setTimeout(resolve, delay));
    store.setLanes(/** @type {LaneList} */ (await store.source.ask("lanes")));
  }
}

async function main() {
  const saved = byId("saved").textContent;
  const source = saved ? savedSource(JSON.parse(saved)) : serverSource();
  const [facts, lanes] = await Promise.all([source.ask("facts"), source.ask("lanes")]);
  const store = new Store(source, /** @type {Facts} */ (facts), /** @type {LaneList} */ (lanes));
  store.watch(["theme"], () => applyTheme(store.state.theme));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", ({ matches }) =>
    store.set({ theme: matches ? "dark" : "light" }),
  );
  startHeader(store);
  startMinimap(store);
  const timeline = new Timeline(store);
  const guide = new Guide(store, timeline);
  new Panels(store, guide);
  startKeys(store, timeline, guide);

  const whole = awaitWholeTrace(store);
  const followLink = async () => {
    const { item, tid, hasView } = store.follow(location.hash);
    const goToThread = () =>
      store.trace.threads.some(
        (thread, id) => tid && thread.tid === tid && timeline.scrollToLane(id),
      );
    const wasWhole = store.laneList.isWhole;
    goToThread();
    const { view } = store.state;
    await whole;
    if (!hasView && store.state.view === view) await guide.skipStartUp();
    if (!wasWhole) goToThread();
    if (item.length === 4) await guide.restore(item);
  };
  addEventListener("hashchange", () => followLink().catch(showProblem));
  await followLink();
}

applyTheme("");
main().catch(showProblem);
