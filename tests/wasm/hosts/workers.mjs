// Two instances here and one in each of two workers. Instance N calls `leaf` N times.
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { isMainThread, parentPort, Worker, workerData } from "node:worker_threads";
import { Tracer } from "./fluoro/fluoro.mjs";

const tracer = new Tracer(isMainThread ? {} : { name: `worker ${workerData}` });
const uninstall = tracer.install();

function run(calls) {
  const module = new WebAssembly.Module(readFileSync("traced.wasm"));
  const instance = new WebAssembly.Instance(module, { env: { log() {}, fail() {}, guard() {} } });
  for (let i = 0; i < calls; i++) instance.exports.leaf();
  return instance instanceof WebAssembly.Instance;
}

if (isMainThread) {
  const areInstances = run(1) && run(2);
  const others = [];
  for (const calls of [3, 4]) {
    others.push(
      ...(await once(new Worker(new URL(import.meta.url), { workerData: calls }), "message")),
    );
  }
  writeFileSync("trace.fluoro", tracer.trace(...others));
  uninstall();
  console.log(areInstances && String(WebAssembly.instantiate).includes("native code"));
} else {
  run(workerData);
  parentPort.postMessage(tracer.recordings());
}
