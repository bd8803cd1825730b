// Writes the trace file of docs/format.md, with its columns stored as they are.

import { xxh3 } from "./xxh3.mjs";

const MAGIC = [0x89, 0x46, 0x4c, 0x55, 0x4f, 0x52, 0x4f, 0x0a];
const FORMAT_VERSION = 1;
const SYNC_MARKER = [0xf5, 0x52, 0x45, 0x43];

const DESCRIPTIONS = 1;
const BLOCK = 2;
const INDEX = 3;
const TRAILER = 4;

export const Entry = {
  START: 1,
  CLOCK: 2,
  MODULE: 3,
  FUNCTION: 4,
  THREAD: 5,
  NOTE: 6,
  END: 7,
  ATTACHMENT: 8,
};

const BLOCK_MOST_EVENTS = 1 << 18;
const DESCRIPTIONS_RECORD_BYTES = 1 << 16;
const LARGE_DELTA = 15;
const LONG_DELTA = 255;

/** @typedef {number | bigint | string} Field a varint, or text that a NUL ends */

export class Bytes {
  memory = new Uint8Array(64);
  size = 0;

  view() {
    return this.memory.subarray(0, this.size);
  }

  /** @param {number} more */
  reserve(more) {
    if (this.size + more <= this.memory.length) return;
    const old = this.view();
    this.memory = new Uint8Array(Math.max(this.size + more, 2 * this.size));
    this.memory.set(old);
  }

  /** @param {number} value */
  byte(value) {
    if (this.size === this.memory.length) this.reserve(1);
    this.memory[this.size++] = value;
  }

  /** @param {ArrayLike<number>} bytes */
  append(bytes) {
    this.reserve(bytes.length);
    this.memory.set(bytes, this.size);
    this.size += bytes.length;
    return this;
  }

  /**
   * @param {number | bigint} value
   * @param {number} size
   */
  unsigned(value, size) {
    for (let i = 0n; i < size; i++) this.byte(Number((BigInt(value) >> (8n * i)) & 0xffn));
    return this;
  }

  /** @param {number} value */
  varint(value) {
    for (; value >= 0x80; value = Math.floor(value / 0x80)) this.byte((value % 0x80) | 0x80);
    this.byte(value);
  }

  /** @param {Field[]} fields */
  fields(...fields) {
    for (let field of fields) {
      if (typeof field === "string") {
        this.append(new TextEncoder().encode(field.replaceAll("\0", "\ufffd"))).byte(0);
        continue;
      }
      for (field = BigInt(field); field >= 0x80n; field >>= 7n) {
        this.byte(Number(field & 0x7fn) | 0x80);
      }
      this.byte(Number(field));
    }
    return this;
  }

  /** @param {Bytes} column */
  column(column) {
    return this.fields(column.size, 0).append(column.view());
  }
}

/** Consecutive events of one thread, which has a stack of the same number. */
export class Block {
  symbols = new Bytes();
  deltas = new Bytes();
  largeDeltas = new Bytes();
  longDeltas = new Bytes();
  operands = new Bytes();
  events = 0;
  calls = 0;
  lostEvents = 0;

  /**
   * @param {number} thread
   * @param {number} depth
   * @param {number} step
   */
  constructor(thread, depth, step) {
    this.thread = thread;
    this.depth = depth;
    this.firstStep = this.lastStep = step;
  }

  isFull() {
    return this.events === BLOCK_MOST_EVENTS;
  }

  /**
   * @param {number} symbol
   * @param {number} step
   */
  add(symbol, step) {
    const delta = step - this.lastStep;
    const half = Math.min(delta, LARGE_DELTA);
    const { deltas } = this;
    this.symbols.byte(symbol & 0xff);
    this.symbols.byte(symbol >> 8);
    if (this.events++ % 2 === 0) deltas.byte(half);
    else deltas.memory[deltas.size - 1] |= half << 4;
    if (delta >= LARGE_DELTA) this.largeDeltas.byte(Math.min(delta, LONG_DELTA));
    if (delta >= LONG_DELTA) this.longDeltas.varint(delta);
    this.lastStep = step;
  }
}

export class Writer {
  /** @type {Uint8Array[]} */
  pieces = [];
  size = 0;
  entries = new Bytes();
  index = new Bytes().fields(0);
  blocks = 0;
  functions = 0;
  threads = 0;

  constructor() {
    const header = new Bytes().append(MAGIC).unsigned(FORMAT_VERSION, 4);
    this.append(header.unsigned(~FORMAT_VERSION, 4));
  }

  /** @param {Bytes} bytes */
  append(bytes) {
    this.pieces.push(bytes.view().slice());
    this.size += bytes.size;
  }

  /**
   * @param {number} type
   * @param {Bytes} payload
   * @param {Bytes} [details] for the index, if the record is to be in it
   */
  record(type, payload, details) {
    const header = new Bytes().append(SYNC_MARKER).unsigned(type, 4).unsigned(payload.size, 4);
    header.unsigned(xxh3(payload.view()), 8);
    this.append(header.unsigned(xxh3(header.view()), 4));
    this.append(payload);
    if (details) this.index.fields(type, payload.size, details.size).append(details.view());
  }

  /**
   * @param {number} type
   * @param {Field[]} fields
   */
  describe(type, ...fields) {
    const bytes = new Bytes().fields(...fields);
    this.entries.fields(type, bytes.size).append(bytes.view());
    if (type === Entry.FUNCTION) this.functions++;
    if (type === Entry.THREAD) this.threads++;
    if (this.entries.size >= DESCRIPTIONS_RECORD_BYTES) this.flushDescriptions();
  }

  flushDescriptions() {
    if (this.entries.size) this.record(DESCRIPTIONS, new Bytes().column(this.entries), new Bytes());
    this.entries.size = 0;
  }

  /** @param {Block} block */
  block(block) {
    this.flushDescriptions();
    const { thread, firstStep } = block;
    const summary = new Bytes().fields(this.blocks++, firstStep, block.lastStep);
    summary.fields(block.calls, block.lostEvents, this.functions, this.threads);
    const run = new Bytes().fields(thread, thread, block.depth, block.events, 2 * firstStep);
    const payload = new Bytes().append(summary.view()).column(run).column(block.symbols);
    payload.column(block.deltas).column(block.largeDeltas).column(block.longDeltas);
    this.record(BLOCK, payload.column(block.operands), summary);
  }

  /** Gives the whole file. */
  close() {
    this.flushDescriptions();
    const indexAt = this.size;
    this.record(INDEX, this.index);
    this.record(TRAILER, new Bytes().unsigned(indexAt, 8).unsigned(this.size, 8));
    const file = new Bytes();
    file.reserve(this.size);
    for (const piece of this.pieces) file.append(piece);
    return file.view();
  }
}
