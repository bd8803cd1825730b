// usage: cases.mjs MODULE [MAX_BYTES] CASE...
// Calls the exports that the cases name, as `name` or `name:argument`, and prints what each gave.
// The case `wait` lets microtasks run.
import { readFileSync, writeFileSync } from "node:fs";
import { Tracer } from "./fluoro/fluoro.mjs";

const [path, ...cases] = process.argv.slice(2);
const tracer = new Tracer(Number(cases[0]) ? { maxBytes: Number(cases.shift()) } : {});

function attempt(name, argument) {
  try {
    return instance.exports[name](argument) ?? null;
  } catch (error) {
    return error.constructor.name;
  }
}

const env = {
  log: (value) => value + 1,
  fail() {
    throw new TypeError("from the host");
  },
  guard(index) {
    attempt(["thrower", "failing", "traps"][index]);
    attempt("leaf");
  },
};
const { instance } = await tracer.instantiate(readFileSync(path), { env });

const results = [];
for (const each of cases) {
  if (each === "wait") await null;
  else results.push(attempt(...each.split(":")));
}
if (tracer.recordings().length) writeFileSync("trace.fluoro", tracer.trace());
console.log(JSON.stringify(results));
