// Runs an instrumented WASI command for `fluoro record`, and sends its words down a pipe.
//
//   node run.mjs MODULE DESCRIPTOR [--env NAME=VALUE | --dir HOST GUEST]... -- ARG...
//
// It never touches process.stdout or its kin, which would make the guest's pipes non-blocking.

import { readFileSync, writeSync } from "node:fs";
import { runInThisContext } from "node:vm";
import { WASI } from "node:wasi";

import { pacedImports, startSampling } from "./pace.mjs";
import { AGAIN, calibrate, describe, FINISHED, LATER, Probes, STARTED } from "./probes.mjs";

const STDIN = 0;
const STDERR = 2;
const OWN_FAILURE = 125;
/** As if by SIGABRT, which is what wasmtime gives too. */
const TRAPPED = 134;
const INTERRUPTED = 130;
const PS_IN_NS = 1000;

/** @param {string[]} words */
function parseArguments(words) {
  const next = () => words.shift() ?? "--";
  const [path, descriptor] = [next(), Number(next())];
  /** @type {Record<string, string>[]} */
  const [env = {}, preopens = {}] = [];
  for (let option = next(); option !== "--"; option = next()) {
    const value = next();
    const equals = value.indexOf("=");
    if (option === "--env") env[value.slice(0, equals)] = value.slice(equals + 1);
    else preopens[next()] = value;
  }
  return { path, descriptor, options: { args: words, env, preopens, returnOnExit: true } };
}

/**
 * Ctrl-C or a stack overflow can end a write before it says how far it got. The same words then
 * come here again, and the recorder is told to skip those that it has.
 * @param {number} descriptor
 */
function senderTo(descriptor) {
  let isOpen = true;
  let isSending = false;
  let wordsSent = 0;
  const write = (/** @type {Uint32Array} */ words) => {
    try {
      for (let sent = 0; isOpen && sent < words.byteLength;) {
        sent += writeSync(descriptor, words, sent, words.byteLength - sent);
      }
    } catch (error) {
      if (error instanceof RangeError) throw error;
      isOpen = false; // the recorder is gone, and the guest runs on
    }
  };
  return (/** @type {Uint32Array} */ words) => {
    const count = words.length / 2;
    if (isSending) write(Uint32Array.of(AGAIN, wordsSent));
    isSending = true;
    write(words);
    wordsSent += count;
    isSending = false;
  };
}

/**
 * V8 calls node's WASI by a fast path on which no garbage may be collected. node allocates there
 * all the same, and crashes once a guest's memory grows. A proxy keeps a call off that path.
 * @param {Record<string, (...values: unknown[]) => unknown>} calls
 */
function offTheFastPath(calls) {
  return Object.fromEntries(
    Object.entries(calls).map(([name, call]) => [name, new Proxy(call, {})]),
  );
}

/**
 * Has `flush` called before the guest waits, since it may be killed there.
 * @param {Record<string, (...values: unknown[]) => unknown>} calls
 * @param {() => void} flush
 */
function flushingBeforeWaits(calls, flush) {
  const { fd_read: read, poll_oneoff: poll } = calls;
  return {
    ...calls,
    fd_read: (/** @type {unknown[]} */ ...values) => {
      if (values[0] === STDIN) flush();
      return read?.(...values);
    },
    poll_oneoff: (/** @type {unknown[]} */ ...values) => {
      flush();
      return poll?.(...values);
    },
  };
}

/**
 * Only this lets JavaScript run after a SIGINT, while a guest has the thread.
 * @param {() => number} run
 * @returns {number}
 */
function runUntilInterrupted(run) {
  Object.assign(globalThis, { run });
  return runInThisContext("run()", { breakOnSigint: true, displayErrors: false });
}

/** @param {unknown} error */
function reportEnd(error) {
  const isError = error instanceof Error;
  if (isError && "code" in error && error.code === "ERR_SCRIPT_EXECUTION_INTERRUPTED") {
    return INTERRUPTED;
  }
  const cause = isError ? error.message : "an exception was not caught";
  writeSync(STDERR, `fluoro: the guest trapped: ${cause}\n`);
  return TRAPPED;
}

async function main() {
  const { path, descriptor, options } = parseArguments(process.argv.slice(2));
  const module = new WebAssembly.Module(readFileSync(path));
  const description = describe(module);
  const isPaced = description?.pace !== undefined;
  const isTimed = isPaced || description?.clock !== "none";
  const isOld = WebAssembly.Module.imports(module).some((each) => each.module === "wasi_unstable");
  const wasi = new WASI({ ...options, version: isOld ? "unstable" : "preview1" });
  const probes = new Probes(senderTo(descriptor));
  /** @type {WebAssembly.Instance | undefined} */
  let instance;
  const flush = () => {
    if (isPaced) probes.event(LATER);
    /** @type {(() => void) | undefined} */ (instance?.exports["fluoro.counts"])?.();
    probes.flush();
  };
  const calls = flushingBeforeWaits(offTheFastPath(wasi.wasiImport), flush);
  const costPs = isTimed ? calibrate() : 0;
  const beginSamples =
    description?.clock === "auto"
      ? await startSampling(probes, description.pace?.budget ?? 0)
      : undefined;

  probes.send(STARTED, costPs);
  probes.flush();
  probes.restartClock();
  const endSamples = beginSamples?.();
  const fluoro = isPaced ? pacedImports(probes, description, costPs / PS_IN_NS) : probes.imports();
  const imports = { fluoro, wasi_snapshot_preview1: calls, wasi_unstable: calls };
  try {
    return runUntilInterrupted(() => {
      instance = new WebAssembly.Instance(module, imports);
      return Number(wasi.start(instance) ?? 0);
    });
  } catch (error) {
    if (error instanceof WebAssembly.LinkError) throw error;
    return reportEnd(error);
  } finally {
    flush();
    endSamples?.();
    if (isTimed && !isPaced) probes.event(FINISHED);
    else probes.send(FINISHED, 0);
    probes.flush();
  }
}

// A second one may come while the last words are being sent.
process.on("SIGINT", () => {});
try {
  process.exitCode = await main();
} catch (error) {
  writeSync(STDERR, `fluoro: node ${process.version} can't run the module: ${String(error)}\n`);
  process.exitCode = OWN_FAILURE;
}
