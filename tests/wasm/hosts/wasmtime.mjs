#!/usr/bin/env -S node --no-warnings
// Stands in for wasmtime, which no package has: its command line, and WASI with no other import.
//   wasmtime run [--env NAME=VALUE | --dir HOST::GUEST]... MODULE ARG...
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { WASI } from "node:wasi";

const words = process.argv.slice(3);
const [env, preopens] = [{}, {}];
while (words[0].startsWith("--")) {
  const [option, value] = words.splice(0, 2);
  const [first, ...rest] = value.split(option === "--env" ? "=" : "::");
  if (option === "--env") env[first] = rest.join("=");
  else preopens[rest[0]] = first;
}
const args = [basename(words[0]), ...words.slice(1)];
const wasi = new WASI({ version: "preview1", args, env, preopens, returnOnExit: true });
const module = new WebAssembly.Module(readFileSync(words[0]));
process.exitCode = wasi.start(new WebAssembly.Instance(module, wasi.getImportObject()));
