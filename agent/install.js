// Puts the hooks at their places, and ties each watchpoint to the hooks that arm and drop it.
import { whenEntered } from "./hooking/gates.js";
import { reserve } from "./hooking/patches.js";
import { locate, similar } from "./places.js";
import { attach, note, rowWriter } from "./recorder.js";
import { hookable } from "./vdso.js";
import { arm, armThisThread, drop } from "./watchpoints.js";
import { exact } from "./x87.js";

/** @type {{spec: NonNullable<Hook["watchpoint"]>, watcher: import("./watchpoints.js").Watcher}[]} */
const watched = [];

/**
 * @param {Hook} hook
 * @param {NativePointer} slots
 */
export function watch({ name, at, entry, watchpoint }, slots) {
  if (!watchpoint) return;
  /** @type {(typeof watched)[number]["watcher"]} */
  const watcher = {
    slot: watched.length,
    size: watchpoint.size,
    address: () => slots.add(at * Process.pointerSize).readPointer(),
    refuse: (error) => note({ note: "refused", hook: name, error }),
    record: rowWriter(entry.ring),
  };
  watched.push({ spec: watchpoint, watcher });
}

/** Arms the watchpoints that wait for no hook, and has all of them follow new threads. */
export function startWatching() {
  if (watched.length === 0) return;
  for (const { spec, watcher } of watched) if (spec.from === null) arm(watcher);
  // By their routines, since Frida deadlocks if it sets a watchpoint while it observes threads.
  const routines = new Set();
  /** @param {InvocationArguments} args Both systems take the routine third. */
  const onEnter = (args) => {
    // Frida starts threads of its own to set a watchpoint, and may hide its module.
    const own = Process.findModuleByAddress(args[2])?.name.startsWith("frida-") ?? true;
    if (own || routines.has(`${args[2]}`)) return;
    routines.add(`${args[2]}`);
    Interceptor.attach(args[2], exact(armThisThread));
    Interceptor.flush();
  };
  const create =
    Process.platform === "windows"
      ? Process.getModuleByName("kernel32.dll").getExportByName("CreateThread")
      : Module.findGlobalExportByName("pthread_create");
  if (create) Interceptor.attach(create, exact(onEnter));
}

/**
 * @param {Hook[]} here The hooks at one place.
 * @param {NativePointer} address
 */
function attachWatchers(here, address) {
  /** @type {(() => void)[]} */
  const actions = [];
  for (const hook of here) {
    for (const { spec, watcher } of watched) {
      if (spec.from === hook.name) actions.push(() => arm(watcher));
      if (spec.until === hook.name) actions.push(() => drop(watcher));
    }
  }
  const isFunction = here.some((hook) => hook.exit);
  if (actions.length > 0) whenEntered(address, () => actions.forEach((action) => action()), isFunction);
}

/**
 * Finds the places that can be found now, before any is patched, and then hooks them.
 * @param {Settings} settings
 * @param {NativePointer} slots
 * @param {Set<number>} pending
 * @param {Module[]} modules
 * @returns {boolean} Whether no place is wrong.
 */
export function install({ places, hooks }, slots, pending, modules) {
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
  const hooked = [...found].filter(([place]) => hooks.some((hook) => hook.at === place && !hook.watchpoint));
  reserve(hooked.map(([, address]) => address));
  // A function's start is patched before its middle. At one address, what is patched last runs first.
  hooked.sort(([place, address], [otherPlace, other]) => address.compare(other) || otherPlace - place);
  for (const [place, address] of hooked) {
    attempt(place, () => {
      const target = hookable(places[place], address);
      attachWatchers(hooks.filter((hook) => hook.at === place), target);
      const way = attach(hooks, place, target);
      if (way !== "jump") note({ note: "patch", place, way });
    });
  }
  Interceptor.flush();
  return right;
}
