// Prints the ns of one turn of an export of wasm_calls.wat.
// usage: wasm_host.mjs MODULE calls|clocks COUNT
import { readFileSync } from "node:fs";
import { Tracer } from "../../src/wasm/js/fluoro.mjs";
import { nowNs } from "../../src/wasm/js/probes.mjs";

const ROUND = 1000;

const [path, name, count] = process.argv.slice(2);
const host = { now: nowNs };
const { instance } = await new Tracer().instantiate(readFileSync(path), { host });
const run = /** @type {() => void} */ (instance.exports[name]);
const start = performance.now();
for (let done = 0; done < Number(count); done += ROUND) run();
console.log(((performance.now() - start) * 1e6) / Number(count));
