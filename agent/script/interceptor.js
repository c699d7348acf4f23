// Lets the `Interceptor` of the user's script live with the probe's hooks.
import { ends, stepAt } from "../hooking/flow.js";
import { FRIDAS_PATCH_SIZE, isTaken, listenerRoomAt } from "../hooking/patches.js";
import { exact } from "../x87.js";

const MOST_JUMPS = 8;
const JUMP_THROUGH_MEMORY = 0x25ff;

/**
 * @param {NativePointer} address
 * @returns {NativePointer | null} Where the instruction there goes, if it is a jump that Frida would follow.
 */
function jumpTarget(address) {
  const step = stepAt(address);
  if (step?.kind === "jump") return step.target;
  if (!step || Process.arch === "arm64" || address.readU16() !== JUMP_THROUGH_MEMORY) return null;
  const operand = address.add(2);
  return (Process.pointerSize === 8 ? step.next.add(operand.readS32()) : operand.readPointer()).readPointer();
}

/**
 * @param {NativePointer} address
 * @returns {boolean} Whether Frida's patch there could cover an instruction that a hook has moved.
 */
function isTooClose(address) {
  for (let step = stepAt(address); step && step.address.compare(address.add(FRIDAS_PATCH_SIZE)) < 0; step = stepAt(step.next)) {
    if (isTaken({ start: step.address, end: step.next })) return true;
    if (ends(step)) break;
  }
  return false;
}

/**
 * Throws if Frida's patch would damage a hook's.
 * @param {NativePointerValue} target
 * @returns {NativePointer | null} Where Frida may listen in place of the target, or null if no hook is there.
 */
function roomFor(target) {
  /** @type {NativePointer | null} */
  let address = target instanceof NativePointer ? target : target?.handle;
  for (let jumps = 0; address && jumps < MOST_JUMPS; jumps++) {
    const room = listenerRoomAt(address);
    if (room) return room;
    if (isTooClose(address)) throw new Error(`${address} is too close to one of the probe's hooks: use the hook's own address`);
    address = jumpTarget(address);
  }
  return null;
}

/**
 * @param {any} callbacks A function, native code, or an object with `onEnter` and `onLeave`.
 * @returns {any} The same, where JavaScript's numbers are exact whatever mode the program has put the x87 unit in.
 */
function withExactNumbers(callbacks) {
  if (Process.arch !== "ia32" || !callbacks || callbacks instanceof NativePointer) return callbacks;
  if (typeof callbacks !== "function") {
    return { onEnter: withExactNumbers(callbacks.onEnter), onLeave: withExactNumbers(callbacks.onLeave) };
  }
  /**
   * @this {InvocationContext}
   * @param {unknown} value
   */
  return function (value) {
    return exact(() => callbacks.call(this, value))();
  };
}

/** Puts an `Interceptor` in place of Frida's that leaves the hooks whole. */
export function shareInterceptor() {
  const fridas = Interceptor;
  /** @type {(method: "replace" | "replaceFast") => (target: NativePointerValue, ...rest: unknown[]) => unknown} */
  const replacing =
    (method) =>
    (target, ...rest) => {
      if (roomFor(target)) throw new Error(`twinrun hooks ${target}, so the script cannot replace it: use Interceptor.attach`);
      return /** @type {Function} */ (fridas[method]).call(fridas, target, ...rest);
    };
  /** @type {any} */ (globalThis).Interceptor = {
    // Frida's own methods call private ones through this global name.
    __proto__: fridas,
    /** @type {(target: NativePointerValue, callbacks: any, ...rest: any[]) => InvocationListener} */
    attach: (target, callbacks, ...rest) => fridas.attach(roomFor(target) ?? target, withExactNumbers(callbacks), ...rest),
    replace: replacing("replace"),
    replaceFast: replacing("replaceFast"),
    detachAll() {
      throw new Error("Interceptor.detachAll would detach twinrun's listeners too: call detach on each of your own");
    },
  };
}
