// Finds the callers of the code at which an exception has stopped a thread.
import { holds, listedFunction } from "../hooking/functions.js";
import { native } from "../hooking/native.js";
import { moduleAt } from "../places/modules.js";

const MOST_RECORDS = 16;

/** @type {Map<string, import("../hooking/functions.js").Span | null>} The function around each instruction so far. */
const functions = new Map();

/**
 * Returns the return addresses along a chain of frame pointers.
 * @param {NativePointer} record An arm64 frame pointer, which leads to the next one and to a return address.
 * @returns {NativePointer[]}
 */
function chainFrom(record) {
  const addresses = [];
  try {
    for (; !record.isNull() && addresses.length < MOST_RECORDS; record = record.readPointer()) {
      addresses.push(record.add(8).readPointer());
    }
  } catch {
    // Code that keeps no frame pointer ends the chain.
  }
  return addresses;
}

/**
 * Returns Frida's backtrace, mended where it starts and where a hook has cut it short.
 * @param {Arm64CpuContext} context
 * @returns {NativePointer[]}
 */
function framesOnArm64(context) {
  const frames = Thread.backtrace(context, Backtracer.ACCURATE);
  // Frida starts with the link register. Once a function has made a call, that points into the function itself.
  if (!functions.has(`${context.pc}`)) functions.set(`${context.pc}`, listedFunction(context.pc));
  const own = functions.get(`${context.pc}`);
  if (own && holds(own, frames[0])) frames.shift();
  const last = frames[frames.length - 1];
  if (!last || native.trueCaller(last).equals(last)) return frames;
  // Frida's unwinder stops at the detour through which a hooked function returns.
  const chain = chainFrom(context.fp);
  return [...frames, ...chain.slice(chain.findIndex((address) => address.equals(last)) + 1)];
}

/**
 * @param {CpuContext} context
 * @param {number} most
 * @returns {NativePointer[]} Return addresses, the innermost first.
 */
export function callersAt(context, most) {
  // On x86 Frida's exact unwinder takes the context for a function's entry, so the stack is scanned instead.
  const frames =
    Process.arch === "arm64" ? framesOnArm64(/** @type {Arm64CpuContext} */ (context)) : Thread.backtrace(context, Backtracer.FUZZY);
  /** @type {NativePointer[]} */
  const callers = [];
  for (const frame of frames) {
    const caller = native.trueCaller(frame);
    if (!caller.equals(callers[callers.length - 1] ?? context.pc) && moduleAt(caller)) callers.push(caller);
    if (callers.length === most) break;
  }
  return callers;
}
