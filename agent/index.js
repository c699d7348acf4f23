// Installs the hooks that the runner sends as data. It knows no program, and reports only through the rings.

import { hookSource } from "./codegen.js";
import { mapShared } from "./memory.js";
import { allocate, layRules } from "./pins.js";
import { linkedBase, locate, similar } from "./places.js";
import { hookable } from "./vdso.js";
import { walk } from "./walk.js";

/** @type {CModule} */
let recorder;
/** @type {Record<string, NativePointer>} */
let symbols;
/** @type {(line: NativePointer, length: number) => void} */
let append;

/** @param {object[]} facts Lines for the capture's notes. */
function note(...facts) {
  const ascii = (/** @type {string} */ letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const text = facts.map((fact) => `${JSON.stringify(fact).replace(/[^ -~]/g, ascii)}\n`).join("");
  append(Memory.allocUtf8String(text), text.length);
}

/** @type {ArrayBuffer} The recorder's lock keeps the next walk from replacing it too early. */
let walked;

/**
 * @param {Hook[]} hooks
 * @returns {NativePointer} The `walk` of recorder.c.
 */
function walker(hooks) {
  const fields = hooks.flatMap((hook) => [...hook.entry.fields, ...(hook.exit?.fields ?? [])]);
  return new NativeCallback(
    (ring, start, length) => {
      walked = walk(/** @type {Walk} */ (fields.find((field) => field.ring === ring)?.walk), start);
      length.writeU32(walked.byteLength);
      return walked.unwrap();
    },
    "pointer",
    ["uint", "pointer", "pointer"],
  );
}

/**
 * @param {Settings} settings
 * @param {NativePointer} places
 * @returns {boolean} Whether every hook suits this processor.
 */
function compile(settings, places) {
  const shared = mapShared(settings.memory);
  const tallies = shared.add(settings.memory.tallies);
  const rules = settings.hooks.flatMap((hook) => hook.pin?.rules ?? []);
  symbols = { shared, tallies, places, thread_key: allocate(8), walk: walker(settings.hooks), ...layRules(rules, tallies) };
  /** @type {object[]} */
  const faults = [];
  const hooks = settings.hooks.map((hook, number) => {
    try {
      return hookSource(hook, number, rules);
    } catch (error) {
      faults.push({ note: "refused", hook: hook.name, error: /** @type {Error} */ (error).message });
      return "";
    }
  });
  recorder = new CModule(settings.recorder + hooks.join("\n"), symbols);
  append = new NativeFunction(recorder.note, "void", ["pointer", "uint"]);
  const atFork = Process.platform === "linux" && Module.findGlobalExportByName("__register_atfork");
  if (atFork) {
    new NativeFunction(atFork, "int", ["pointer", "pointer", "pointer", "pointer"])(NULL, NULL, recorder.forked, NULL);
  }
  note(...faults);
  return faults.length === 0;
}

/**
 * @param {Hook} hook
 * @param {number} number
 * @param {NativePointer} address
 */
function attach(hook, number, address) {
  if (!Memory.queryProtection(address).includes("x")) throw new Error("it is data, not code");
  const onEnter = recorder[`enter_${number}`];
  Interceptor.attach(address, hook.exit ? { onEnter, onLeave: recorder[`leave_${number}`] } : { onEnter });
}

/**
 * Finds the places that can be found now, before any is patched, and then hooks them.
 * @param {Settings} settings
 * @param {NativePointer} slots
 * @param {Set<number>} pending
 * @param {Module[]} modules
 * @returns {boolean} Whether no place is wrong.
 */
function install({ places, hooks }, slots, pending, modules) {
  let right = true;
  /** @type {(place: number, action: () => void) => void} */
  const attempt = (place, action) => {
    try {
      action();
    } catch (error) {
      const message = /** @type {Error} */ (error).message;
      note({ note: "misplaced", place, error: message, similar: similar(places[place], modules) });
      pending.delete(place);
      right = false;
    }
  };
  /** @type {Map<number, NativePointer>} */
  const found = new Map();
  for (const place of [...pending]) {
    attempt(place, () => {
      const address = locate(places[place], modules);
      if (address === null) return;
      slots.add(place * Process.pointerSize).writePointer(address);
      found.set(place, address);
      pending.delete(place);
    });
  }
  note(...[...found].map(([place, address]) => ({ note: "place", place, address })));
  hooks.forEach((hook, number) => {
    const address = found.get(hook.at);
    if (address) attempt(hook.at, () => attach(hook, number, hookable(places[hook.at], address)));
  });
  Interceptor.flush();
  return right;
}

/**
 * @param {Module} module
 * @returns {object}
 */
const describe = ({ name, base, size }) => ({ note: "module", name, base, size });

/**
 * @param {Settings} settings
 * @returns {boolean} Whether the program may start. If not, the notes say why.
 */
function start(settings) {
  const slots = allocate(settings.places.length * Process.pointerSize);
  if (!compile(settings, slots)) return false;

  const main = Process.mainModule;
  const modules = [main, ...Process.enumerateModules().filter((module) => !module.base.equals(main.base))];
  note({ note: "process", arch: Process.arch, linked_base: linkedBase(main) }, ...modules.map(describe));

  const pending = new Set(settings.places.keys());
  const right = install(settings, slots, pending, modules);
  if (pending.size > 0) {
    note(...[...pending].map((place) => ({ note: "pending", place, similar: similar(settings.places[place], modules) })));
  }

  let observing = false;
  Process.attachModuleObserver({
    onAdded(module) {
      if (!observing) return;
      modules.push(module);
      note(describe(module));
      if (pending.size > 0) install(settings, slots, pending, modules);
    },
    // A module that is loaded again has lost its hooks, so its places are looked for anew.
    onRemoved(module) {
      const index = modules.findIndex((each) => each.base.equals(module.base));
      if (index > 0) modules.splice(index, 1);
      for (const place of settings.places.keys()) {
        const offset = slots.add(place * Process.pointerSize).readPointer().sub(module.base);
        if (offset.compare(module.size) < 0) pending.add(place);
      }
    },
  });
  observing = true;

  Process.setExceptionHandler(({ type, address }) => {
    if (type !== "system") note({ note: "exception", type, address });
    return false;
  });
  return right;
}

rpc.exports = { start };
