// Loads a file into the trace engine of Chrome's DevTools, and prints its slices as JSON.
// usage: node devtools.mjs CONSUMERS FILE
import { readFileSync } from "node:fs";
import { join } from "node:path";

const [consumers, file] = process.argv.slice(2);
globalThis.DOMRect = class {};
const engine = await import(
  join(consumers, "node_modules/@paulirish/trace_engine/models/trace/trace.js")
);
const model = engine.TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(readFileSync(file, "utf8")).traceEvents);
const { processes, entryToNode } = model.parsedTrace().data.Renderer;

const slices = [];
for (const { threads } of processes.values())
  for (const { entries } of threads.values())
    for (const entry of entries.filter(({ ph }) => ph === "X")) {
      const [start, duration] = [entry.ts, entry.dur].map((us) => Math.round(us * 1000));
      slices.push([entry.name, start, duration, entryToNode.get(entry)?.depth]);
    }
console.log(JSON.stringify(slices));
