// The two things for which the recorder calls back into JavaScript: walks, and calling the program's functions.

import { walk } from "../walks/walk.js";
import { exact } from "../x87.js";

/** @type {ArrayBuffer} The latest walk, which C is still reading. The recorder's lock keeps the next from replacing it too early. */
let walked;

/**
 * @param {Hook[]} hooks
 * @returns {NativePointer} The `walk` of recorder.c.
 */
export function walker(hooks) {
  const fields = hooks.flatMap((hook) => [...hook.entry.fields, ...(hook.exit?.fields ?? [])]);
  return new NativeCallback(
    exact((ring, start, length) => {
      walked = walk(/** @type {Walk} */ (fields.find((field) => field.ring === ring)?.walk), start);
      length.writeU32(walked.byteLength);
      return walked.unwrap();
    }),
    "pointer",
    ["uint", "pointer", "pointer"],
  );
}

/**
 * @param {Hook[]} hooks
 * @returns {NativePointer} The `act` of recorder.c.
 */
export function actor(hooks) {
  return new NativeCallback(
    (number, target, words) => {
      const { convention, args } = /** @type {Action} */ (hooks[number].call);
      const values = args.map((_, index) => words.add(index * Process.pointerSize).readPointer());
      // Only 32-bit Windows has more than one convention.
      const isSpecial = Process.arch === "ia32" && Process.platform === "windows" && convention !== "cdecl";
      const abi = isSpecial ? convention : "default";
      const types = /** @type {any} */ (args.map(() => "pointer"));
      // A fault in the function is the program's crash, not an error for JavaScript to swallow.
      const call = new NativeFunction(target, "void", types, { abi, exceptions: "propagate" });
      /** @type {Function} */ (call)(...values);
    },
    "void",
    ["uint", "pointer", "pointer"],
  );
}
