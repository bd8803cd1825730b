// Traces WebAssembly in node and in browsers. fluoro.d.mts documents the interface.

import { calibrate, describe, FINISHED, HIGH, PAUSE, Probes } from "./probes.mjs";
import { writeTrace } from "./trace.mjs";

/** @typedef {import("./fluoro.d.mts").Tracer} Interface */
/** @typedef {import("./probes.mjs").Description} Description */
/** @typedef {import("./trace.mjs").Recording} Recording */
/** @typedef {(...values: unknown[]) => unknown} HostFunction */

const DEFAULT_MAX_BYTES = 2 ** 30;

/** Whether some instance exported it. Wrapping such a function would convert its values. */
function isGuestFunction(/** @type {unknown} */ value) {
  try {
    new WebAssembly.Table({ element: "anyfunc", initial: 1 }, value);
    return true;
  } catch {
    return false;
  }
}

/**
 * Tells the probes which frames are alive while the host runs, and when it throws.
 * @param {HostFunction} host
 * @param {Probes} probes
 * @returns {HostFunction}
 */
function watched(host, probes) {
  return (...values) => {
    const { floor } = probes;
    probes.floor = probes.depth;
    try {
      return host(...values);
    } catch (error) {
      probes.hasThrown = true;
      probes.event(FINISHED); // no event, but it keeps the time
      throw error;
    } finally {
      probes.floor = floor;
    }
  };
}

/** Most of what keeping words costs is the fresh memory, and most words fit in half of it. */
function compactCopy(/** @type {Uint32Array} */ words) {
  let bits = 0;
  for (let at = 0; at < words.length; at += 2) bits |= words[at] | words[at + 1];
  return bits >>> 16 ? words.slice() : new Uint16Array(words);
}

/** One instance. */
class Thread {
  /** @type {(() => void) | undefined} */
  sendCounts;
  /** Whether it imports a `WebAssembly.Suspending`, and so keeps frames while the host runs on. */
  maySuspend = false;
  isSweepDue = false;

  /**
   * @param {Omit<Recording, "originMs" | "startNs" | "chunks" | "lostEvents">} facts
   * @param {{bytes: number}} allowance shared with the tracer's other threads
   */
  constructor(facts, allowance) {
    this.allowance = allowance;
    this.probes = new Probes((words) => this.keep(words));
    this.probes.isDirect = new Uint8Array(facts.description.functions.length);
    for (const index of facts.description.directExports) this.probes.isDirect[index] = 1;
    this.probes.onOutermost = () => this.sweepLater();
    /** @type {Recording} */
    this.recording = {
      ...facts,
      originMs: performance.timeOrigin,
      startNs: this.probes.lastNs,
      chunks: [],
      lostEvents: 0,
    };
  }

  /** A microtask runs on an empty stack, so any frame that is open then is dead. */
  sweepLater() {
    if (this.isSweepDue || this.maySuspend) return;
    void Promise.resolve().then(() => {
      this.isSweepDue = false;
      this.probes.abandon();
    });
    this.isSweepDue = true;
  }

  /** @param {Uint32Array} words */
  keep(words) {
    const { recording, allowance } = this;
    const fits = !recording.lostEvents && words.byteLength <= allowance.bytes;
    if (fits || recording.description.clock === "none") {
      const chunk = compactCopy(words);
      allowance.bytes -= chunk.byteLength;
      recording.chunks.push(chunk);
      return;
    }
    for (let at = 0; at < words.length; at += 2) {
      const code = words[at];
      if (code !== HIGH && code !== PAUSE && code !== FINISHED) recording.lostEvents++;
    }
  }

  /**
   * The user's imports and the probes. The user's objects are left alone.
   * @param {WebAssembly.Module} module
   * @param {WebAssembly.Imports | undefined} imports
   * @returns {WebAssembly.Imports}
   */
  link(module, imports) {
    const linked = Object.create(null);
    const isTimed = this.recording.description.clock === "exact";
    for (const { module: from, name, kind } of WebAssembly.Module.imports(module)) {
      const namespace = from === "fluoro" ? undefined : imports?.[from];
      if (!namespace) continue;
      const value = namespace[name];
      if (kind === "function" && typeof value === "object") this.maySuspend = true;
      const isHost = kind === "function" && typeof value === "function" && !isGuestFunction(value);
      (linked[from] ??= Object.create(null))[name] =
        isHost && isTimed ? watched(/** @type {HostFunction} */ (value), this.probes) : value;
    }
    linked.fluoro = this.probes.imports();
    return linked;
  }

  /** Only an instance that counts is kept alive, since it holds its counters. */
  adopt(/** @type {WebAssembly.Instance} */ instance) {
    this.sendCounts = /** @type {(() => void) | undefined} */ (instance.exports["fluoro.counts"]);
  }

  /** @returns {Recording} */
  snapshot() {
    this.sendCounts?.();
    if (this.recording.description.clock === "none") this.probes.event(FINISHED);
    this.probes.flush();
    return { ...this.recording, chunks: [...this.recording.chunks] };
  }
}

/** @implements {Interface} */
export class Tracer {
  /** @type {Thread[]} */
  #threads = [];
  /** @type {WeakMap<WebAssembly.Module, Description | undefined>} */
  #descriptions = new WeakMap();
  #engine = { instantiate: WebAssembly.instantiate, Instance: WebAssembly.Instance };
  #costPs = calibrate();
  #allowance;
  #name;

  /** @param {import("./fluoro.d.mts").TracerOptions} options */
  constructor({ name, maxBytes = DEFAULT_MAX_BYTES } = {}) {
    this.#name = name;
    this.#allowance = { bytes: maxBytes };
  }

  /**
   * @param {WebAssembly.Module} module
   * @param {WebAssembly.Imports | undefined} imports
   * @returns {Thread | undefined} nothing if it is not instrumented, or another tracer has it
   */
  #addThread(module, imports) {
    if (!this.#descriptions.has(module)) this.#descriptions.set(module, describe(module));
    const description = this.#descriptions.get(module);
    if (!description || (imports && Object.hasOwn(imports, "fluoro"))) return undefined;
    const file = description.path.slice(description.path.lastIndexOf("/") + 1);
    const name = this.#name ? `${this.#name}: ${file}` : file;
    const thread = new Thread({ description, name, costPs: this.#costPs }, this.#allowance);
    this.#threads.push(thread);
    return thread;
  }

  /**
   * @param {BufferSource | WebAssembly.Module} source
   * @param {WebAssembly.Imports} [imports]
   * @param {unknown[]} options those of `WebAssembly.compile`
   */
  async instantiate(source, imports, ...options) {
    /** @type {WebAssembly.Module} */
    const module =
      source instanceof WebAssembly.Module
        ? source
        : await Reflect.apply(WebAssembly.compile, WebAssembly, [source, ...options]);
    const thread = this.#addThread(module, imports);
    const instance = await this.#engine.instantiate(
      module,
      thread?.link(module, imports) ?? imports,
    );
    thread?.adopt(instance);
    return { module, instance };
  }

  install() {
    const { instantiate, instantiateStreaming, Instance } = WebAssembly;
    Object.assign(WebAssembly, {
      /** @type {(...values: Parameters<Tracer["instantiate"]>) => Promise<unknown>} */
      instantiate: async (source, ...rest) => {
        const made = await this.instantiate(source, ...rest);
        return source instanceof WebAssembly.Module ? made.instance : made;
      },
      /**
       * @param {unknown} source
       * @param {WebAssembly.Imports | undefined} imports
       * @param {unknown[]} rest
       */
      instantiateStreaming: async (source, imports, ...rest) => {
        const module = Reflect.apply(WebAssembly.compileStreaming, WebAssembly, [source, ...rest]);
        return this.instantiate(await module, imports);
      },
      Instance: new Proxy(Instance, {
        construct: (target, [module, imports], newTarget) => {
          const thread = this.#addThread(module, imports);
          const linked = thread?.link(module, imports) ?? imports;
          const instance = Reflect.construct(target, [module, linked], newTarget);
          thread?.adopt(instance);
          return instance;
        },
      }),
    });
    return () => void Object.assign(WebAssembly, { instantiate, instantiateStreaming, Instance });
  }

  recordings() {
    return this.#threads.map((thread) => thread.snapshot());
  }

  /** @param {import("./fluoro.d.mts").Recording[][]} others */
  trace(...others) {
    const all = [...this.recordings(), .../** @type {Recording[]} */ (others.flat())];
    if (!all.length) {
      throw new Error(
        "fluoro: no instrumented module was instantiated; load what `fluoro wasm` wrote",
      );
    }
    return writeTrace(all);
  }
}
