// Runs a WASI command untraced, and gives the nanoseconds that it took on stderr.
import { readFileSync } from "node:fs";
import { WASI } from "node:wasi";

const path = process.argv[2] ?? "";
const wasi = new WASI({ version: "preview1", args: [path], returnOnExit: true });
const module = new WebAssembly.Module(readFileSync(path));
const instance = new WebAssembly.Instance(module, { wasi_snapshot_preview1: wasi.wasiImport });
const start = process.hrtime.bigint();
wasi.start(instance);
console.error(String(process.hrtime.bigint() - start));
