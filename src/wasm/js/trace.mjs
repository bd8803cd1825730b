// Turns recordings, each the words of one instance, into a trace file.

import { CALL, FINISHED, HIGH, NS_IN_MS, PAUSE, VALUE_LIMIT } from "./probes.mjs";
import { Block, Entry, Writer } from "./writer.mjs";

/** The same as in the traces that `fluoro record` writes. */
const STEP_NS = 4;
const FS_IN_NS = 1e6;
const CUT = 3;
const WIDE_CALL = 4;
const LOST = 7;
const MOST_SYMBOL = 0xffff;
const FUNCTION_IMPORT = 16;
const ATTACHMENT_CALLS = 1;

/** @typedef {import("./probes.mjs").Description} Description */

/**
 * Plain data, so that a worker can post it.
 * @typedef {object} Recording
 * @property {Description} description
 * @property {string} name of its thread
 * @property {number} originMs Unix time of its clock's zero
 * @property {number} startNs on that clock; its first word counts from here
 * @property {number} costPs of a call's probes
 * @property {(Uint16Array | Uint32Array)[]} chunks
 * @property {number} lostEvents after the last chunk
 */

/** Describes a module's functions as they first run. */
class ModuleTable {
  /**
   * @param {Writer} writer
   * @param {number} id
   * @param {Description} description
   */
  constructor(writer, id, description) {
    const { path, buildId, functions, refused } = description;
    const traced = functions.filter(Boolean).length;
    writer.describe(Entry.MODULE, id, path, buildId, functions.length, traced, 0, refused);
    this.writer = writer;
    this.id = id;
    this.description = description;
    this.ids = new Int32Array(functions.length).fill(-1);
  }

  /** @param {number} index */
  functionId(index) {
    if (this.ids[index] >= 0) return this.ids[index];
    const [offset, size, line, name, file] = this.description.functions[index] ?? [0, 0, 0, "", ""];
    const flags = index < this.description.imports ? FUNCTION_IMPORT : 0;
    const id = (this.ids[index] = this.writer.functions);
    this.writer.describe(Entry.FUNCTION, id, this.id, offset, size, flags, name, file, line);
    return id;
  }
}

class ThreadWriter {
  depth = 0;

  /**
   * @param {ModuleTable} table
   * @param {number} thread
   * @param {number} ns when it starts
   */
  constructor(table, thread, ns) {
    this.table = table;
    this.countsOnly = table.description.clock === "none";
    this.ns = ns;
    this.block = new Block(thread, 0, this.step());
  }

  step() {
    return Math.floor(this.ns / STEP_NS);
  }

  /** @param {number} symbol */
  event(symbol) {
    if (this.block.isFull()) {
      this.table.writer.block(this.block);
      this.block = new Block(this.block.thread, this.depth, this.block.lastStep);
    }
    this.block.add(symbol, this.step());
  }

  /** @param {number} id */
  call(id) {
    const isWide = CALL + id > MOST_SYMBOL;
    this.event(isWide ? WIDE_CALL : CALL + id);
    if (isWide) this.block.operands.varint(id);
    this.block.calls++;
    this.depth++;
  }

  /** @param {Uint16Array | Uint32Array} words */
  take(words) {
    const { table } = this;
    for (let at = 0; at < words.length; at += 2) {
      let value = words[at + 1];
      if (words[at] === HIGH) value = value * VALUE_LIMIT + words[(at += 2) + 1];
      const code = words[at];
      if (this.countsOnly && code >= CALL) {
        const id = table.functionId(code - CALL);
        table.writer.describe(Entry.ATTACHMENT, ATTACHMENT_CALLS, id, value, 0);
        continue;
      }
      this.ns += value;
      if (code >= CALL) {
        this.call(table.functionId(code - CALL));
      } else if (code !== FINISHED && !this.countsOnly) {
        this.event(code);
        if (code !== PAUSE) this.depth--;
      }
    }
  }

  /** @param {number} lostEvents */
  end(lostEvents) {
    if (lostEvents) {
      this.event(LOST);
      this.block.operands.varint(lostEvents);
      this.block.lostEvents += lostEvents;
    }
    for (; this.depth; this.depth--) this.event(CUT);
    if (this.block.events) this.table.writer.block(this.block);
  }
}

/**
 * @param {Recording[]} recordings at least one
 * @returns {Uint8Array<ArrayBuffer>}
 */
export function writeTrace(recordings) {
  const { originMs } = recordings[0];
  /** @param {Recording} each */
  const startOf = (each) => Math.round((each.originMs - originMs) * NS_IN_MS) + each.startNs;
  const firstNs = recordings.reduce((least, each) => Math.min(least, startOf(each)), Infinity);
  const timed = recordings.filter((each) => each.description.clock === "exact");
  const costPs = timed.reduce((sum, each) => sum + each.costPs / timed.length, 0);
  const halfCost = Math.round(costPs / 2);

  const writer = new Writer();
  const unixNs = BigInt(Math.round(originMs * NS_IN_MS + firstNs));
  const clockName = timed.length ? "exact" : "none";
  writer.describe(Entry.START, unixNs, clockName, 1, recordings[0].description.path);
  writer.describe(Entry.CLOCK, 0, 0, STEP_NS * FS_IN_NS, halfCost, halfCost);

  /** @type {Map<string, ModuleTable>} */
  const tables = new Map();
  let lastStep = 0;
  recordings.forEach((recording, id) => {
    // Workers bring their own copies of a module's description.
    const key = JSON.stringify(recording.description);
    const table = tables.get(key) ?? new ModuleTable(writer, tables.size, recording.description);
    tables.set(key, table);
    writer.describe(Entry.THREAD, id, 1, id + 1, recording.name, 0);
    const thread = new ThreadWriter(table, id, startOf(recording) - firstNs);
    for (const chunk of recording.chunks) thread.take(chunk);
    thread.end(recording.lostEvents);
    lastStep = Math.max(lastStep, thread.step());
  });
  const isWhole = recordings.every((each) => !each.lostEvents);
  if (!isWhole)
    writer.describe(Entry.NOTE, "the tracer reached its maxBytes, and dropped the rest");
  writer.describe(Entry.END, lastStep, Number(isWhole), 0);
  return writer.close();
}
