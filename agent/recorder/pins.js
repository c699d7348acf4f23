// Lays the values of pins out in memory, as the `Queue` and `Tally` of pins.c.

import { escaped } from "../processes/processes.js";

const QUEUE_SIZE = 64;
const TALLY_SIZE = 16;

/** @type {NativePointer[]} Frida frees what JavaScript no longer holds. */
const held = [];

/**
 * @param {number} size
 * @returns {NativePointer}
 */
export function allocate(size) {
  const memory = Memory.alloc(Math.max(size, 1));
  held.push(memory);
  return memory;
}

/**
 * @param {NativePointer} at
 * @param {Rule["queues"][number]} queue
 * @param {number} cursor The queue's number among those of all rules.
 */
function writeQueue(at, { key, repeat, values, process }, cursor) {
  const bounds = new Uint32Array(values.length + 1);
  values.forEach((value, index) => (bounds[index + 1] = bounds[index] + value.length / 2));
  const text = values.join("");
  const bytes = new Uint8Array(text.length / 2).map((_, index) => parseInt(text.slice(2 * index, 2 * index + 2), 16));
  at.writeU64(uint64(key));
  at.add(8).writePointer(allocate(bytes.length).writeByteArray(bytes.buffer));
  at.add(16).writePointer(allocate(bounds.byteLength).writeByteArray(bounds.buffer));
  at.add(24).writeU32(values.length);
  at.add(28).writeU32(cursor);
  at.add(32).writeU32(+repeat);
  if (process !== undefined) {
    const name = escaped(process);
    at.add(56).writePointer(allocate(name.length + 1).writeUtf8String(name));
  }
}

/**
 * @param {Rule[]} rules
 * @param {NativePointer} tallies One for each rule.
 * @param {NativePointer} cursors One for each queue.
 * @returns {Record<string, NativePointer>} The symbol `queues_NUMBER` for each rule, and what else pins.c links to.
 */
export function layRules(rules, tallies, cursors) {
  let cursor = 0;
  const laid = rules.map((rule, number) => {
    const queues = allocate(rule.queues.length * QUEUE_SIZE);
    const numbered = rule.queues.map((queue) => ({ queue, key: BigInt(queue.key), cursor: cursor++ }));
    numbered.sort((one, other) => Number(one.key - other.key));
    numbered.forEach((each, index) => writeQueue(queues.add(index * QUEUE_SIZE), each.queue, each.cursor));
    tallies.add(number * TALLY_SIZE).writeU32(rule.queues.reduce((sum, queue) => sum + queue.values.length, 0));
    return [`queues_${number}`, queues];
  });
  const statx = Process.platform === "linux" ? Module.findGlobalExportByName("statx") : null;
  return {
    ...Object.fromEntries(laid),
    cursors,
    pinned_here: allocate(4 * rules.length),
    describe_file: allocate(8).writePointer(statx ?? NULL),
  };
}
