// Lays the values of pins out in memory, as the `Queue` and `Tally` of pins.c.

import { allocate } from "../memory.js";
import { escaped } from "../processes/processes.js";

const QUEUE_SIZE = 64;
/** Where each member lies in a `Queue`. */
const [KEY, DATA, BOUNDS, COUNT, CURSOR, REPEAT, PROCESS] = [0, 8, 16, 24, 28, 32, 56];
const TALLY_SIZE = 16;

/**
 * @param {NativePointer} at
 * @param {Rule["queues"][number]} queue
 * @param {number} cursor The queue's number among those of all rules.
 */
function writeQueue(at, { key, repeat, values, process }, cursor) {
  const bounds = new Uint32Array(values.length + 1);
  values.forEach((value, index) => {
    bounds[index + 1] = bounds[index] + value.length / 2;
  });
  const text = values.join("");
  const bytes = new Uint8Array(text.length / 2).map((_, index) => parseInt(text.slice(2 * index, 2 * index + 2), 16));
  at.add(KEY).writeU64(uint64(key));
  at.add(DATA).writePointer(allocate(bytes.length).writeByteArray(bytes.buffer));
  at.add(BOUNDS).writePointer(allocate(bounds.byteLength).writeByteArray(bounds.buffer));
  at.add(COUNT).writeU32(values.length);
  at.add(CURSOR).writeU32(cursor);
  at.add(REPEAT).writeU32(Number(repeat));
  if (process !== undefined) {
    const name = escaped(process);
    at.add(PROCESS).writePointer(allocate(name.length + 1).writeUtf8String(name));
  }
}

/**
 * @param {Rule} rule
 * @param {number} firstCursor How many queues the rules before this one have.
 * @returns {NativePointer} The rule's queues, in the order of their keys.
 */
function layQueues(rule, firstCursor) {
  const memory = allocate(rule.queues.length * QUEUE_SIZE);
  const numbered = rule.queues.map((queue, index) => ({ queue, key: BigInt(queue.key), cursor: firstCursor + index }));
  numbered.sort((one, other) => Number(one.key - other.key));
  numbered.forEach(({ queue, cursor }, index) => writeQueue(memory.add(index * QUEUE_SIZE), queue, cursor));
  return memory;
}

/**
 * @param {Rule[]} rules
 * @param {NativePointer} tallies One for each rule.
 * @param {NativePointer} cursors One for each queue.
 * @returns {Record<string, NativePointer>} The symbol `queues_NUMBER` for each rule, and what else pins.c links to.
 */
export function layRules(rules, tallies, cursors) {
  const statx = Process.platform === "linux" ? Module.findGlobalExportByName("statx") : null;
  /** @type {Record<string, NativePointer>} */
  const symbols = {
    cursors,
    pinned_here: allocate(4 * rules.length),
    describe_file: allocate(8).writePointer(statx ?? NULL),
  };
  let queuesSoFar = 0;
  for (const [number, rule] of rules.entries()) {
    symbols[`queues_${number}`] = layQueues(rule, queuesSoFar);
    queuesSoFar += rule.queues.length;
    const supplied = rule.queues.reduce((sum, queue) => sum + queue.values.length, 0);
    tallies.add(number * TALLY_SIZE).writeU32(supplied);
  }
  return symbols;
}
