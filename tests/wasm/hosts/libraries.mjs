// usage: libraries.mjs PACKAGES LIBRARY MODULE [GRAMMAR]
// Does some work with a library from npm, on the given copy of its module, and prints the result.
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { Tracer } from "./fluoro/fluoro.mjs";

const [packages, library, path, grammar] = process.argv.slice(2);
const require = createRequire(`${packages}/`);

const jobs = {
  async "sql.js"() {
    const { Database } = await require("sql.js")({ locateFile: () => path });
    const db = new Database();
    db.create_function("triple", (n) => 3 * n);
    let failure;
    try {
      db.exec("select * from nowhere");
    } catch (error) {
      failure = error.message;
    }
    const numbers = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 500)";
    return [failure, db.exec(`${numbers} select i % 7, sum(triple(i)) from n group by 1`)];
  },
  async "web-tree-sitter"() {
    const { Language, Parser } = require("web-tree-sitter/debug");
    await Parser.init({ locateFile: () => path });
    const parser = new Parser().setLanguage(await Language.load(grammar));
    return ['{"a": [1, true]}', "[1, oops"].map((text) => parser.parse(text).rootNode.toString());
  },
  async "esbuild-wasm"() {
    globalThis.self = globalThis;
    const esbuild = require("esbuild-wasm/lib/browser.js");
    const wasmModule = new WebAssembly.Module(readFileSync(path));
    await esbuild.initialize({ wasmModule, worker: false });
    const source = "const add = (left: number, right: number) => left + right; use(add(1, 2))";
    return (await esbuild.transform(source, { loader: "ts", minify: true })).code;
  },
};

const tracer = new Tracer();
tracer.install();
const result = await jobs[library]();
if (tracer.recordings().length) writeFileSync("trace.fluoro", tracer.trace());
process.stdout.write(JSON.stringify(result), () => process.exit());
