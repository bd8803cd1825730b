// The imports that an instrumented module calls. They turn one instance's calls into words, in the
// form that src/wasm/stream.h describes: pairs of a code and a value.

const DESCRIPTION_VERSION = 1;

export const RETURN = 0;
export const UNWOUND = 1;
export const INFERRED = 2;
export const KEEP_FRAMES = 3;
export const FRAME = 4;
export const PAUSE = 6;
export const SAMPLE = 8;
export const PROBE_SAMPLE = 9;
export const LATER = 10;
export const COUNTED = 11;
export const AGAIN = 12;
export const STARTED = 13;
export const FINISHED = 14;
export const HIGH = 15;
export const CALL = 16;

/** What the innermost frame was doing at an entry; 0 is a direct call. See src/wasm/rewriter.h. */
const RUNNING = 1;

export const NS_IN_MS = 1e6;
const NS_IN_SECOND = 1e9;
export const VALUE_LIMIT = 2 ** 32;

/** 64 KiB, which stays in the cache and fits in a pipe. */
const BUFFER_LENGTH = 16384;
/** After a gap this long the words are handed over early, so that a live view keeps up. */
const LONG_GAP_NS = 1e5;
const LONGEST_HOLD_NS = 5e7;

/**
 * The "fluoro" section of an instrumented module.
 * @typedef {object} Description
 * @property {number} version
 * @property {"auto" | "exact" | "none"} clock
 * @property {{budget: number, timed: number[]}} [pace] if only those functions are sure to be timed
 * @property {string} path
 * @property {string} buildId
 * @property {number} imports how many of the functions are imported
 * @property {number} refused
 * @property {number[]} directExports those that no indirect call of the guest's can lead to
 * @property {([offset: number, size: number, line: number, name: string, file: string] | null)[]}
 *   functions by index in the original module; null where it is not traced
 */

/**
 * @param {WebAssembly.Module} module
 * @returns {Description | undefined} nothing if the module is not instrumented
 */
export function describe(module) {
  const [section] = WebAssembly.Module.customSections(module, "fluoro");
  if (!section) {
    if (WebAssembly.Module.imports(module).some((each) => each.module === "fluoro")) {
      throw new Error('fluoro: the module has lost its "fluoro" section; instrument it last');
    }
    return undefined;
  }
  const description = /** @type {Description} */ (JSON.parse(new TextDecoder().decode(section)));
  if (description.version !== DESCRIPTION_VERSION) {
    throw new Error("fluoro: another version instrumented the module; run `fluoro wasm` again");
  }
  return description;
}

/** Up to node 20, `performance.now` is a wrapper around `process.hrtime`, and a fifth slower. */
function fastestClock() {
  const standard = () => Math.floor(performance.now() * NS_IN_MS);
  const node = globalThis.process;
  if (!(parseInt(node?.versions?.node) <= 20 && node.hrtime)) return standard;
  const { hrtime } = node;
  standard(); // the first call loads it
  const [originSeconds, originNs] = hrtime();
  const offset = standard() - originNs;
  return () => {
    const time = hrtime();
    return (time[0] - originSeconds) * NS_IN_SECOND + time[1] + offset;
  };
}

/** Whole nanoseconds since `performance.timeOrigin`. */
export const nowNs = fastestClock();

/**
 * The stack may overflow in any call, also in these. So each method changes `depth` straight after
 * its word is stored, with no call in between.
 */
export class Probes {
  /** @param {(words: Uint32Array) => void} take gets words that are valid until it returns */
  constructor(take) {
    this.take = take;
    this.words = new Uint32Array(BUFFER_LENGTH);
    this.used = 0;
    this.lastNs = this.flushedNs = nowNs();
    this.depth = 0;
    /** The frames up to here are waiting for the host, and so are known to be alive. */
    this.floor = 0;
    /** Whether the host has thrown, and no frame has been seen to run since. */
    this.hasThrown = false;
    /** By function: 1 if only a direct call or the host can enter it. */
    this.isDirect = new Uint8Array(0);
    /** Called when the host enters the guest, and no frame is open. */
    this.onOutermost = () => {};
  }

  /** Makes the next word count from now. */
  restartClock() {
    this.lastNs = nowNs();
  }

  flush() {
    if (this.used) this.take(this.words.subarray(0, this.used));
    this.used = 0;
    this.flushedNs = this.lastNs;
  }

  /**
   * @param {number} code
   * @param {number} value
   */
  send(code, value) {
    if (this.used + 4 > BUFFER_LENGTH) this.flush();
    if (value >= VALUE_LIMIT) {
      this.words[this.used++] = HIGH;
      this.words[this.used++] = value / VALUE_LIMIT;
    }
    this.words[this.used++] = code;
    this.words[this.used++] = value;
  }

  /**
   * Sends a code with the time.
   * @param {number} code
   */
  event(code) {
    const now = nowNs();
    const gap = now - this.lastNs;
    const used = this.used;
    if (used < BUFFER_LENGTH && gap < LONG_GAP_NS) {
      this.words[used] = code;
      this.words[used + 1] = gap;
      this.used = used + 2;
      this.lastNs = now;
    } else {
      this.rareEvent(code, now);
    }
  }

  /**
   * @param {number} code
   * @param {number} now
   */
  rareEvent(code, now) {
    if (this.used + 4 <= BUFFER_LENGTH && now - this.flushedNs < LONGEST_HOLD_NS) {
      this.send(code, now - this.lastNs);
      this.lastNs = now;
      return;
    }
    // The time that this takes is the tracer's. It is told first, so that the event is last.
    this.flush();
    const later = nowNs();
    this.send(PAUSE, later - now);
    this.lastNs += later - now;
    this.send(code, later - this.lastNs);
    this.lastNs = this.flushedNs = later;
  }

  /**
   * Ends the frames above this one, now.
   * @param {number} frame
   */
  unwind(frame) {
    this.hasThrown = false;
    for (; this.depth > frame; this.depth--) this.event(UNWOUND);
  }

  /** Ends the frames that a trap or an exception took out to the host, when they were last seen. */
  abandon() {
    const code = this.hasThrown ? UNWOUND : INFERRED;
    for (; this.depth > this.floor; this.depth--) this.send(code, 0);
    this.hasThrown = false;
  }

  /** The imports of the module "fluoro". */
  imports() {
    return {
      /** @type {(index: number, activity: number) => number} */
      enter: (index, activity) => {
        const isUnexplained =
          activity !== 0 && (activity === RUNNING || this.isDirect[index] === 1);
        if (isUnexplained || this.hasThrown) this.abandon();
        if (this.depth === 0) this.onOutermost();
        this.event(CALL + index);
        return ++this.depth;
      },
      /** @type {(frame: number) => void} */
      leave: (frame) => {
        if (frame !== this.depth || this.hasThrown) {
          this.unwind(frame);
          if (frame > this.depth) return; // it was given up for dead
        }
        this.event(RETURN);
        this.depth = frame - 1;
      },
      /** @type {(frame: number) => void} */
      unwind: (frame) => this.unwind(frame),
      depth: () => {
        if (this.hasThrown) this.abandon();
        return this.depth;
      },
      /** @type {(index: number, calls: bigint) => void} */
      count: (index, calls) => this.send(CALL + index, Number(calls)),
      /** @type {(code: number, value: number) => void} */
      word: (code, value) => this.send(code, value),
    };
  }
}

// prettier-ignore
const EMPTY_CALLS = Uint8Array.of(
  0x00, 0x61, 0x73, 0x6d, 1, 0, 0, 0,
  // (type (func (param i32 i32) (result i32))) (type (func (param i32)))
  1, 11, 2, 0x60, 2, 0x7f, 0x7f, 1, 0x7f, 0x60, 1, 0x7f, 0,
  // (import "f" "e" (func $enter (type 0))) (import "f" "l" (func $leave (type 1)))
  2, 13, 2, 1, 0x66, 1, 0x65, 0, 0, 1, 0x66, 1, 0x6c, 0, 1,
  // (func (export "r") (param $calls i32)
  3, 2, 1, 1, 7, 5, 1, 1, 0x72, 0, 2, 10, 24, 1, 22, 0,
  //   (loop (call $leave (call $enter (i32.const 0) (i32.const 0)))
  0x03, 0x40, 0x41, 0, 0x41, 0, 0x10, 0, 0x10, 1,
  //     (br_if 0 (local.tee $calls (i32.sub (local.get $calls) (i32.const 1))))))
  0x20, 0, 0x41, 1, 0x6b, 0x22, 0, 0x0d, 0, 0x0b, 0x0b,
);

const CALIBRATION_ROUNDS = 16;
/** Enough to outlast the 0.1 ms step of a browser's clock several times. */
const CALIBRATION_CALLS = 8000;
const PS_IN_MS = 1e9;

/**
 * What the probes of a call cost, in picoseconds: the least of some rounds of empty calls. It also
 * has the engine optimise them before the guest runs.
 */
export function calibrate() {
  const { enter, leave } = new Probes(() => {}).imports();
  const module = new WebAssembly.Module(EMPTY_CALLS);
  const { exports } = new WebAssembly.Instance(module, { f: { e: enter, l: leave } });
  const run = /** @type {(calls: number) => void} */ (exports.r);
  let least = Infinity;
  for (let round = 0; round < CALIBRATION_ROUNDS; round++) {
    const start = performance.now();
    run(CALIBRATION_CALLS);
    least = Math.min(least, performance.now() - start);
  }
  return Math.round((least * PS_IN_MS) / CALIBRATION_CALLS);
}
