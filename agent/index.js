// Installs the hooks that the runner sends as data. It knows no program, and reports only through the rings.

import { actor, walker } from "./callbacks.js";
import { hookSource, listener } from "./codegen.js";
import { mapShared } from "./memory.js";
import { allocate, layRules } from "./pins.js";
import { late, linkedBase, locate, similar } from "./places.js";
import { hookable } from "./vdso.js";
import { arm, drop, handle } from "./watchpoints.js";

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

/**
 * @param {Settings} settings
 * @param {NativePointer} places
 * @returns {boolean} Whether every hook suits this processor.
 */
function compile(settings, places) {
  const shared = mapShared(settings.memory);
  const tallies = shared.add(settings.memory.tallies);
  const rules = settings.hooks.flatMap((hook) => hook.pin?.rules ?? []);
  const [thread_key, regions] = [allocate(8), allocate(Process.pointerSize * settings.hooks.length)];
  const callbacks = { walk: walker(settings.hooks), act: actor(settings.hooks) };
  const latest = allocate(8 * settings.latest);
  symbols = { shared, tallies, places, latest, thread_key, regions, ...callbacks, ...layRules(rules, tallies) };
  /** @type {object[]} */
  const faults = [];
  const words = new Map();
  const hooks = settings.hooks.map((hook, number) => {
    try {
      return hookSource(settings.hooks, number, rules, words);
    } catch (error) {
      faults.push({ note: "refused", hook: hook.name, error: /** @type {Error} */ (error).message });
      return "";
    }
  });
  const listeners = faults.length > 0 ? [] : settings.places.map((_, place) => listener(settings.hooks, place).source);
  recorder = new CModule(settings.recorder + [...hooks, ...listeners].join("\n"), symbols);
  append = new NativeFunction(recorder.note, "void", ["pointer", "uint"]);
  const newKey = new NativeFunction(recorder.new_key, "void", ["pointer"]);
  newKey(thread_key);
  settings.hooks.forEach(({ name }, number) => {
    if (settings.hooks.some(({ within }) => within === name)) newKey(regions.add(number * Process.pointerSize));
  });
  const atFork = Process.platform === "linux" && Module.findGlobalExportByName("__register_atfork");
  if (atFork) {
    new NativeFunction(atFork, "int", ["pointer", "pointer", "pointer", "pointer"])(NULL, NULL, recorder.forked, NULL);
  }
  note(...faults);
  return faults.length === 0;
}

/** @type {{spec: NonNullable<Hook["watchpoint"]>, watcher: import("./watchpoints.js").Watcher}[]} */
const watched = [];

/**
 * @param {Hook} hook
 * @param {NativePointer} places
 */
function watch({ name, at, entry, watchpoint }, places) {
  if (!watchpoint) return;
  const recordValues = new NativeFunction(recorder.record_values, "void", ["uint", "pointer", "pointer", "uint"]);
  /** @type {(typeof watched)[number]["watcher"]} */
  const watcher = {
    slot: watched.length,
    size: watchpoint.size,
    address: () => places.add(at * Process.pointerSize).readPointer(),
    refuse: (error) => note({ note: "refused", hook: name, error }),
    record(caller, values) {
      const row = Memory.alloc(8 * values.length);
      values.forEach((value, column) => row.add(8 * column).writeU64(uint64(`${value}`)));
      recordValues(entry.ring, caller, row, values.length);
    },
  };
  watched.push({ spec: watchpoint, watcher });
}

/**
 * @param {Hook[]} hooks
 * @param {number} place
 * @param {NativePointer} address
 */
function attach(hooks, place, address) {
  if (!Memory.queryProtection(address).includes("x")) throw new Error("it is data, not code");
  const { enter, leave } = listener(hooks, place);
  const onEnter = recorder[`${enter}`];
  Interceptor.attach(address, leave ? { onEnter, onLeave: recorder[leave] } : { onEnter });
}

/**
 * @param {Hook} hook
 * @param {NativePointer} address
 */
function attachWatchers(hook, address) {
  for (const { spec, watcher } of watched) {
    if (spec.from === hook.name) Interceptor.attach(address, { onEnter: () => arm(watcher) });
    if (spec.until === hook.name) Interceptor.attach(address, { onEnter: () => drop(watcher) });
  }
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
  /** @type {Map<number, NativePointer>} */
  const hooked = new Map();
  for (const place of new Set(hooks.filter((hook) => !hook.watchpoint).map((hook) => hook.at))) {
    const address = found.get(place);
    if (!address) continue;
    attempt(place, () => {
      const target = hookable(places[place], address);
      if ([...hooked.values()].filter((other) => other.equals(target)).length >= 2) {
        throw new Error("two other places are this same function, and a third must be written as one of them is");
      }
      attach(hooks, place, target);
      hooked.set(place, target);
    });
  }
  for (const hook of hooks) {
    const target = hooked.get(hook.at);
    if (target) attachWatchers(hook, target);
  }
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
 * @returns {"wrong" | "ready" | "pending"} If wrong, the notes say why. If pending, a place has yet to load.
 */
function start(settings) {
  const slots = allocate(settings.places.length * Process.pointerSize);
  if (!compile(settings, slots)) return "wrong";

  for (const hook of settings.hooks) watch(hook, slots);

  const main = Process.mainModule;
  const modules = [main, ...Process.enumerateModules().filter((module) => !module.base.equals(main.base))];
  note({ note: "process", arch: Process.arch, linked_base: linkedBase(main) }, ...modules.map(describe));

  const pending = new Set(settings.places.keys());
  const right = install(settings, slots, pending, modules);
  for (const place of pending) {
    // Looking for what the user may have meant reads every export of every module.
    const optional = settings.hooks.some((hook) => hook.at === place && hook.optional);
    note({ note: "pending", place, similar: optional ? [] : similar(settings.places[place], modules) });
  }

  let observing = false;
  Process.attachModuleObserver({
    onAdded(module) {
      if (!observing) return;
      modules.push(module);
      late.add(module);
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

  Process.setExceptionHandler((exception) => {
    if (handle(exception)) return true;
    if (exception.type !== "system") note({ note: "exception", type: exception.type, address: exception.address });
    return false;
  });
  for (const { spec, watcher } of watched) if (spec.from === null) arm(watcher);
  return !right ? "wrong" : pending.size > 0 ? "pending" : "ready";
}

rpc.exports = { start };
