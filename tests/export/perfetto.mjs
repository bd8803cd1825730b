// Loads a file into Perfetto's trace processor, and prints the rows of each query as JSON.
// usage: node perfetto.mjs CONSUMERS FILE SQL...
import { Buffer } from "node:buffer";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setImmediate } from "node:timers/promises";
import vm from "node:vm";

const [consumers, file, ...queries] = process.argv.slice(2);
const Method = { append: 1, finish: 2, query: 3 };
const Cell = { integer: 2, real: 3, text: 4 };

function varint(number) {
  const bytes = [];
  for (; number > 127; number = Math.floor(number / 128)) bytes.push((number % 128) + 128);
  return Buffer.from([...bytes, number]);
}

function field(number, value) {
  if (typeof value === "number") return Buffer.concat([varint(number * 8), varint(value)]);
  return Buffer.concat([varint(number * 8 + 2), varint(value.length), value]);
}

function readVarint(input) {
  let value = 0n;
  for (let shift = 0n; ; shift += 7n) {
    const byte = input.bytes[input.at++];
    value |= BigInt(byte & 127) << shift;
    if (byte < 128) return Number(BigInt.asIntN(64, value));
  }
}

function packed(bytes) {
  const input = { bytes, at: 0 };
  const values = [];
  while (input.at < bytes.length) values.push(readVarint(input));
  return values;
}

// The nested messages or strings at a path of field numbers.
function find(bytes, wanted, ...rest) {
  const input = { bytes, at: 0 };
  const found = [];
  while (input.at < bytes.length) {
    const tag = readVarint(input);
    const size = tag % 8 === 1 ? 8 : readVarint(input);
    if (tag % 8 === 0) continue;
    if (tag >> 3 === wanted) found.push(bytes.subarray(input.at, input.at + size));
    input.at += size;
  }
  return rest.length ? found.flatMap((each) => find(each, ...rest)) : found;
}

// The engine is written as a web worker.
async function startEngine() {
  const worker = { TextDecoder, TextEncoder, performance, crypto, Uint8Array };
  Object.assign(worker, {
    self: worker,
    console: new console.Console(process.stderr),
    setTimeout,
    clearTimeout,
    importScripts() {},
    location: { href: "file:///engine_bundle.js" },
    XMLHttpRequest: class {
      open(_method, name) {
        this.response = new Uint8Array(readFileSync(join(consumers, basename(name)))).buffer;
      }
      send() {}
    },
  });
  vm.runInNewContext(readFileSync(join(consumers, "engine_bundle.js"), "utf8"), worker);
  await setImmediate();
  const replies = [];
  const port = { postMessage: (bytes) => replies.push(Buffer.from(bytes)) };
  worker.onmessage({ data: port });
  let sequence = 0;
  return (method, ...fields) => {
    const request = Buffer.concat([field(1, sequence++), field(2, method), ...fields]);
    port.onmessage({ data: new Uint8Array(field(1, request)) });
    return Buffer.concat(replies.splice(0));
  };
}

function failOn(errors) {
  if (errors.some((error) => error.length)) throw new Error(errors.join("\n"));
}

function cellsOf(batch) {
  const part = (number) => Buffer.concat(find(batch, number));
  const integers = packed(part(2)).values();
  const texts = part(5).toString().split("\0").values();
  const reals = part(3);
  let realsRead = 0;
  return packed(part(1)).map((type) => {
    if (type === Cell.integer) return integers.next().value;
    if (type === Cell.real) return reals.readDoubleLE(8 * realsRead++);
    return type === Cell.text ? texts.next().value : null;
  });
}

function rowsOf(reply) {
  failOn(find(reply, 1, 203, 2));
  const width = find(reply, 1, 203, 1).length;
  const cells = find(reply, 1, 203, 3).flatMap(cellsOf);
  return Array.from({ length: cells.length / width }, (_, row) =>
    cells.slice(row * width, (row + 1) * width),
  );
}

const ask = await startEngine();
const trace = readFileSync(file);
const PIECE = 16 << 20;
for (let at = 0; at < trace.length; at += PIECE)
  failOn(find(ask(Method.append, field(101, trace.subarray(at, at + PIECE))), 1, 201, 2));
ask(Method.finish);
const answer = (sql) => rowsOf(ask(Method.query, field(103, field(1, Buffer.from(sql)))));
console.log(JSON.stringify(queries.map(answer)));
