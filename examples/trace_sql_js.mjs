// Traces SQLite inside sql.js, a WebAssembly library from npm. In a folder with a copy of this file:
//
//   npm install sql.js
//   fluoro wasm node_modules/sql.js/dist/sql-wasm.wasm -o traced.wasm --javascript fluoro
//   node trace_sql_js.mjs
//   fluoro report
import { writeFileSync } from "node:fs";
import initSqlJs from "sql.js";
import { Tracer } from "./fluoro/fluoro.mjs";

const tracer = new Tracer();
tracer.install();

const { Database } = await initSqlJs({ locateFile: () => "traced.wasm" });
const [{ values }] = new Database().exec(`
  with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < 1000)
  select sum(n * n) from numbers`);
console.log(values[0][0]);

writeFileSync("trace.fluoro", tracer.trace());
