// The low 32 bits of the result hash that docs/protocol.md defines.

import { encode, encodeName, isObject, viewOfBase64 } from "./value.js";

const MIXER = 0x7f4a7c15;
const ARRAY_BASE = 0xde82ef95 | 0;
const ARRAY_SEED = 0x5b;
const OBJECT_SEED = 0x7b;

// Values are immutable, so what a patch left alone is never hashed twice.
const objectSums = new WeakMap<object, number>();
const arraySums = new WeakMap<object, { sum: number; items: Int32Array }>();

const utf8 = new TextEncoder();
let scratch = new Uint8Array(1024);

const mix = (h: number) => Math.imul(h ^ (h >>> 16), MIXER);

/** Puts text in the scratch as UTF-8, and returns its length there. */
function spell(text: string): number {
  if (scratch.length < text.length * 3) scratch = new Uint8Array(text.length * 3);
  // For short ASCII, a call of the encoder costs more than a loop.
  let i = 0;
  for (; i < text.length && text.length < 128 && text.charCodeAt(i) < 0x80; i++) scratch[i] = text.charCodeAt(i);
  return i === text.length ? i : utf8.encodeInto(text, scratch).written;
}

function textSum(text: string): number {
  const length = spell(text);
  let h = mix(length);
  for (let i = 0; i < length; i++) {
    h ^= (scratch[i] as number) << (8 * (i & 3));
    if ((i & 3) === 3) h = mix(h);
  }
  return mix(mix(h));
}

/** Rows repeat their names. */
const nameSums = new Map<string, number>();

function nameSum(name: string): number {
  let sum = nameSums.get(name);
  if (sum === undefined) {
    if (nameSums.size === 1024) nameSums.clear();
    sum = textSum(JSON.stringify(encodeName(name)).slice(1, -1));
    nameSums.set(name, sum);
  }
  return sum;
}

function objectSum(object: Record<string, unknown>, before: unknown): number {
  const known = objectSums.get(object);
  if (known !== undefined) return known;
  const old = isObject(before) ? before : {};
  let members = 0;
  for (const name of Object.keys(object)) {
    members = (members + mix(mix(nameSum(name) + mix(checksum(object[name], old[name]))))) | 0;
  }
  const sum = mix(mix(members + OBJECT_SEED));
  objectSums.set(object, sum);
  return sum;
}

function arraySum(array: unknown[], before: unknown): number {
  const known = arraySums.get(array);
  if (known) return known.sum;
  const old: unknown[] = Array.isArray(before) ? before : [];
  const oldItems = arraySums.get(old)?.items;
  const shift = old.length - array.length;
  const items = new Int32Array(array.length);
  let weighted = 0;
  for (let i = array.length - 1; i >= 0; i--) {
    // Most items stand where they stood, counted from one end or the other.
    const was = array[i] === old[i] ? i : array[i] === old[i + shift] ? i + shift : -1;
    const item = oldItems && was >= 0 ? (oldItems[was] as number) : checksum(array[i], old[i]);
    items[i] = item;
    weighted = (Math.imul(weighted, ARRAY_BASE) + item) | 0;
  }
  const sum = mix(mix(weighted + mix(array.length + ARRAY_SEED)));
  arraySums.set(array, { sum, items });
  return sum;
}

/** `before`, an earlier version of the value, only makes it faster. */
export function checksum(value: unknown, before?: unknown): number {
  if (Array.isArray(value)) return arraySum(value, before);
  if (isObject(value)) return objectSum(value, before);
  return textSum(JSON.stringify(encode(value)));
}

export const checksumOfHash = (hash: string): number => viewOfBase64(hash).getInt32(0, true);
