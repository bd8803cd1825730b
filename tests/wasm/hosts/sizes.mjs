// Writes a trace with a record of every size, through all the branches of the checksum.
import { writeFileSync } from "node:fs";
import { Bytes, Entry, Writer } from "./fluoro/writer.mjs";

const SIZES = 2200;
const UNKNOWN_TYPE = 99;

const writer = new Writer();
writer.describe(Entry.CLOCK, 0, 0, 1e6, 0, 0);
writer.describe(Entry.END, 0, 1, 0);
const payload = new Bytes();
for (let size = 0; size < SIZES; size++) {
  writer.record(UNKNOWN_TYPE, payload, new Bytes());
  payload.byte(Math.imul(size + 1, 0x9e3779b1) >>> 24);
}
writeFileSync("trace.fluoro", writer.close());
console.log(SIZES);
