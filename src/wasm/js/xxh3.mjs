// XXH3-64 with seed 0, the checksum of a trace's records, from the xxHash specification.

const SECRET_HEX =
  "b8fe6c3923a44bbe7c01812cf721ad1cded46de9839097db7240a4a4b7b3671f" +
  "cb79e64eccc0e578825ad07dccff7221b8084674f743248ee03590e6813a264c" +
  "3c2852bb91c300cb88d0658b1b532ea371644897a20df94e3819ef46a9deacd8" +
  "a8fa763fe39c343ff9dcbbc7c70b4f1d8a51e04bcdb45931c89f7ec9d9787364" +
  "eac5ac8334d3ebc3c581a0fffa1363eb170ddd51b7f0da49d316552629d4689e" +
  "2b16be587d47a1fc8ff8b8d17ad031ce45cb3a8f95160428afd7fbcabb4b407e";
const SECRET = new DataView(
  Uint8Array.from(SECRET_HEX.match(/../g) ?? [], (pair) => parseInt(pair, 16)).buffer,
);

const PRIME32_1 = 0x9e3779b1n;
const PRIME32_2 = 0x85ebca77n;
const PRIME32_3 = 0xc2b2ae3dn;
const PRIME64_1 = 0x9e3779b185ebca87n;
const PRIME64_2 = 0xc2b2ae3d27d4eb4fn;
const PRIME64_3 = 0x165667b19e3779f9n;
const PRIME64_4 = 0x85ebca77c2b2ae63n;
const PRIME64_5 = 0x27d4eb2f165667c5n;
const PRIME_MX1 = 0x165667919e3779f9n;
const PRIME_MX2 = 0x9fb21c651e98df25n;

const STRIPE = 64;
const STRIPES_IN_BLOCK = 16;
const LANES = 8;

const wrap = (/** @type {bigint} */ value) => BigInt.asUintN(64, value);
/** @type {(view: DataView, at: number) => bigint} */
const u64 = (view, at) => view.getBigUint64(at, true);
/** @type {(view: DataView, at: number) => bigint} */
const u32 = (view, at) => BigInt(view.getUint32(at, true));
/** @type {(value: bigint, bits: bigint) => bigint} */
const xorShift = (value, bits) => value ^ (value >> bits);
/** @type {(value: bigint, bits: bigint) => bigint} */
const rotate = (value, bits) => wrap(value << bits) | (value >> (64n - bits));
/** @type {(left: bigint, right: bigint) => bigint} */
const fold = (left, right) => wrap(xorShift(left * right, 64n));

/** @param {bigint} value */
function avalanche(value) {
  return xorShift(wrap(xorShift(wrap(value), 37n) * PRIME_MX1), 32n);
}

/** @param {bigint} value */
function avalancheOfXxh64(value) {
  const mixed = wrap(xorShift(value, 33n) * PRIME64_2);
  return xorShift(wrap(xorShift(mixed, 29n) * PRIME64_3), 32n);
}

/** @param {bigint} value */
function reverseBytes(value) {
  const view = new DataView(new ArrayBuffer(8));
  view.setBigUint64(0, value);
  return u64(view, 0);
}

/** @param {DataView} input */
function hashUpTo16(input) {
  const size = input.byteLength;
  if (size > 8) {
    const low = u64(SECRET, 24) ^ u64(SECRET, 32) ^ u64(input, 0);
    const high = u64(SECRET, 40) ^ u64(SECRET, 48) ^ u64(input, size - 8);
    return avalanche(BigInt(size) + reverseBytes(low) + high + fold(low, high));
  }
  if (size >= 4) {
    let value = u64(SECRET, 8) ^ u64(SECRET, 16) ^ (u32(input, size - 4) | (u32(input, 0) << 32n));
    value = wrap((value ^ rotate(value, 49n) ^ rotate(value, 24n)) * PRIME_MX2);
    return xorShift(wrap((value ^ ((value >> 35n) + BigInt(size))) * PRIME_MX2), 28n);
  }
  if (size === 0) return avalancheOfXxh64(u64(SECRET, 56) ^ u64(SECRET, 64));
  const [first, middle, last] = [
    input.getUint8(0),
    input.getUint8(size >> 1),
    input.getUint8(size - 1),
  ];
  const combined = (last | (size << 8) | (first << 16) | (middle << 24)) >>> 0;
  return avalancheOfXxh64(u32(SECRET, 0) ^ u32(SECRET, 4) ^ BigInt(combined));
}

/** @type {(input: DataView, at: number, key: number) => bigint} */
const mix16 = (input, at, key) =>
  fold(u64(input, at) ^ u64(SECRET, key), u64(input, at + 8) ^ u64(SECRET, key + 8));

/** @param {DataView} input */
function hashUpTo240(input) {
  const size = input.byteLength;
  let sum = BigInt(size) * PRIME64_1;
  if (size <= 128) {
    for (let i = 0; i <= (size - 1) >> 5; i++) {
      sum += mix16(input, 16 * i, 32 * i) + mix16(input, size - 16 * (i + 1), 32 * i + 16);
    }
    return avalanche(sum);
  }
  for (let i = 0; i < 8; i++) sum += mix16(input, 16 * i, 16 * i);
  sum = avalanche(sum);
  for (let i = 8; i < size >> 4; i++) sum += mix16(input, 16 * i, 16 * (i - 8) + 3);
  return avalanche(sum + mix16(input, size - 16, 119));
}

/**
 * All the time goes here. Engines keep such arithmetic in registers, as long as each result is cut
 * to 64 bits in the same function.
 * @param {DataView} lanes
 * @param {DataView} input
 * @param {number} at
 * @param {number} key
 */
function accumulate(lanes, input, at, key) {
  for (let lane = 0; lane < STRIPE; lane += 8) {
    const low = input.getUint32(at + lane, true) ^ SECRET.getUint32(key + lane, true);
    const high = input.getUint32(at + lane + 4, true) ^ SECRET.getUint32(key + lane + 4, true);
    const product = BigInt.asUintN(64, BigInt(low >>> 0) * BigInt(high >>> 0));
    const sum = lanes.getBigUint64(lane, true) + input.getBigUint64(at + (lane ^ 8), true);
    lanes.setBigUint64(lane, BigInt.asUintN(64, sum + product), true);
  }
}

/** @param {DataView} input */
function hashLong(input) {
  const size = input.byteLength;
  const lastKey = SECRET.byteLength - STRIPE;
  const lanes = new DataView(new ArrayBuffer(STRIPE));
  [PRIME32_3, PRIME64_1, PRIME64_2, PRIME64_3, PRIME64_4, PRIME32_2, PRIME64_5, PRIME32_1].forEach(
    (start, lane) => lanes.setBigUint64(8 * lane, start, true),
  );
  for (let stripe = 0; (stripe + 1) * STRIPE < size; stripe++) {
    accumulate(lanes, input, stripe * STRIPE, 8 * (stripe % STRIPES_IN_BLOCK));
    if ((stripe + 1) % STRIPES_IN_BLOCK) continue;
    for (let lane = 0; lane < STRIPE; lane += 8) {
      const keyed = xorShift(u64(lanes, lane), 47n) ^ u64(SECRET, lastKey + lane);
      lanes.setBigUint64(lane, wrap(keyed * PRIME32_1), true);
    }
  }
  accumulate(lanes, input, size - STRIPE, lastKey - 7);
  let sum = BigInt(size) * PRIME64_1;
  for (let pair = 0; pair < LANES / 2; pair++) sum += mix16(lanes, 16 * pair, 11 + 16 * pair);
  return avalanche(sum);
}

/** @param {Uint8Array} bytes */
export function xxh3(bytes) {
  const input = new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
  if (bytes.length <= 16) return hashUpTo16(input);
  return bytes.length <= 240 ? hashUpTo240(input) : hashLong(input);
}
