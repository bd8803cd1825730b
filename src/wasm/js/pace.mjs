// `--clock auto` in node: functions that are too hot to time are only counted, and the engine's own
// samples give the shares of time.

import { CALL, COUNTED, FRAME, KEEP_FRAMES, nowNs, PROBE_SAMPLE, SAMPLE } from "./probes.mjs";

/** Timing may take this much, and this share of the time so far. */
const FIRST_CREDIT_NS = 1e7;
const TIMING_SHARE = 0.05;
/** Parts of a budget, which can only lower those. The rest is for counting. */
const TIMING_PART = 0.5;
const SAMPLING_PART = 0.3;
/** Beyond that, a function stops being timed at the next multiple of so many calls. */
const CALLS_PER_CHECK = 64;
const SAMPLE_PERIOD_US = 200;
const LONGEST_PERIOD_US = 1e5;
const NS_IN_US = 1000;
/** The cost of a sample is the median of the gaps that a few leave in a loop. */
const TRIAL_SAMPLES = 15;
const TRIAL_MOST_NS = 1e7;
const LEAST_GAP_NS = 2000;

/**
 * The imports of a paced module; see src/wasm/rewriter.h.
 * @param {import("./probes.mjs").Probes} probes
 * @param {import("./probes.mjs").Description} description
 * @param {number} costNs of a timed call
 */
export function pacedImports(probes, description, costNs) {
  const imports = probes.imports();
  const { enter } = imports;
  const calls = new Uint32Array(description.functions.length);
  const startNs = probes.lastNs;
  const share = Math.min(TIMING_SHARE, TIMING_PART * (description.pace?.budget || 1));
  const startsCounted = description.clock === "none";
  const timed = new Set(description.pace?.timed);
  let spentNs = (-FIRST_CREDIT_NS * share) / TIMING_SHARE;
  const isOverdrawn = () => {
    spentNs += CALLS_PER_CHECK * costNs;
    return spentNs > share * (probes.lastNs - startNs);
  };
  return {
    ...imports,
    /** @type {(index: number, activity: number) => number} */
    enter: (index, activity) => {
      const count = (calls[index] = (calls[index] ?? 0) + 1);
      const isCounted = startsCounted
        ? !timed.has(index)
        : count % CALLS_PER_CHECK === 0 &&
          index >= description.imports &&
          !timed.has(index) &&
          isOverdrawn();
      if (!isCounted) return enter(index, activity);
      probes.send(COUNTED, index);
      probes.send(CALL + index, 1);
      return ~probes.depth;
    },
    /** @type {(frame: number) => void} */
    unwind: (frame) => probes.unwind(frame < 0 ? ~frame : frame),
  };
}

/**
 * @typedef {object} Node
 * @property {number} id
 * @property {{url: string, columnNumber: number, functionName: string}} callFrame
 * @property {number[]} [children]
 * @typedef {{nodes: Node[], startTime: number, samples: number[], timeDeltas: number[]}} Profile
 * @typedef {{frames: number[], isInProbe: boolean}} Stack
 */

/**
 * By node: the guest's frames, as the offsets of their bodies.
 * @param {Node[]} nodes each before its children
 */
function stacksOf(nodes) {
  /** @type {Map<number, Stack>} */
  const stacks = new Map();
  for (const { id, callFrame, children = [] } of nodes) {
    let { frames, isInProbe } = stacks.get(id) ?? { frames: [], isInProbe: true };
    if (callFrame.url.startsWith("wasm:")) {
      frames = [...frames, callFrame.columnNumber];
      isInProbe = false;
    } else if (/\/(probes|pace)\.mjs$/.test(callFrame.url)) {
      isInProbe = true;
    }
    for (const each of [id, ...children]) stacks.set(each, { frames, isInProbe });
  }
  return stacks;
}

/** While the profiler runs. A gap of half a period is another thread's turn. */
function measureSampleCost() {
  const gaps = [];
  for (let last = nowNs(), end = last + TRIAL_MOST_NS; gaps.length < TRIAL_SAMPLES && last < end;) {
    const gap = nowNs() - last;
    last += gap;
    if (gap >= LEAST_GAP_NS && gap < (SAMPLE_PERIOD_US * NS_IN_US) / 2) gaps.push(gap);
  }
  return gaps.sort((a, b) => a - b)[gaps.length >> 1] ?? 0;
}

/**
 * @param {import("./probes.mjs").Probes} probes
 * @param {Profile} profile
 * @param {number} costNs of a sample, which goes into samples of its own
 * @param {number} fromUs the guest's start and end, by the profile's clock
 * @param {number} untilUs
 */
function sendSamples(probes, profile, costNs, fromUs, untilUs) {
  const stacks = stacksOf(profile.nodes);
  /** @type {number[]} */
  let sent = [];
  let [us, sentUs, owedNs] = [profile.startTime, fromUs, 0];
  profile.samples.forEach((node, index) => {
    us += profile.timeDeltas[index] ?? 0;
    if (us <= sentUs || us > untilUs) return;
    const { frames, isInProbe } = stacks.get(node) ?? { frames: [], isInProbe: true };
    let kept = 0;
    while (kept < frames.length && frames[kept] === sent[kept]) kept++;
    if (kept < sent.length) probes.send(KEEP_FRAMES, kept);
    for (const offset of frames.slice(kept)) probes.send(FRAME, offset);
    const ns = (us - sentUs) * NS_IN_US;
    owedNs += costNs;
    const oursNs = owedNs >= (SAMPLE_PERIOD_US * NS_IN_US) / 2 && owedNs < ns ? owedNs : 0;
    probes.send(isInProbe ? PROBE_SAMPLE : SAMPLE, ns - oursNs);
    if (oursNs) probes.send(PROBE_SAMPLE, oursNs);
    owedNs = Math.min(owedNs - oursNs, (SAMPLE_PERIOD_US * NS_IN_US) / 2);
    [sent, sentUs] = [frames, us];
  });
}

/**
 * Starts the engine's profiler, if this build of node has one. The result takes the moment at which
 * the guest starts, and gives a function that stops it all and sends the samples.
 * @param {import("./probes.mjs").Probes} probes
 * @param {number} budget or 0
 */
export async function startSampling(probes, budget) {
  const inspector = await import("node:inspector").catch(() => undefined);
  const session = inspector && new inspector.Session();
  const nowUs = () => Number(process.hrtime.bigint() / BigInt(NS_IN_US));
  session?.connect();
  session?.post("Profiler.enable");
  const start = (/** @type {number} */ interval) => {
    session?.post("Profiler.setSamplingInterval", { interval });
    session?.post("Profiler.start");
  };
  start(SAMPLE_PERIOD_US);
  const costNs = session ? measureSampleCost() : 0;
  const affordableUs = budget && Math.ceil(costNs / NS_IN_US / (SAMPLING_PART * budget));
  if (affordableUs > SAMPLE_PERIOD_US) {
    session?.post("Profiler.stop");
    start(Math.min(affordableUs, LONGEST_PERIOD_US));
  }
  return () => {
    const fromUs = nowUs();
    return () => {
      const untilUs = nowUs();
      // A session of our own thread answers at once.
      session?.post("Profiler.stop", (error, result) => {
        if (!error)
          sendSamples(probes, /** @type {Profile} */ (result.profile), costNs, fromUs, untilUs);
      });
      session?.disconnect();
    };
  };
}
