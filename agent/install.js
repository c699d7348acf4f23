// Puts the hooks at their places, and ties each watchpoint to the hooks that arm and drop it.
import { whenEntered } from "./hooking/gates.js";
import { reserve } from "./hooking/patches.js";
import { copiesOf } from "./places/copies.js";
import { moduleAt } from "./places/modules.js";
import { locateEvery, similar, UnclearPlaceError } from "./places/places.js";
import { attach, note, rowWriter } from "./recorder/recorder.js";
import { hookable } from "./places/vdso.js";
import { arm, armThisThread, drop } from "./watchpoints/watchpoints.js";
import { exact } from "./x87.js";

/** @typedef {import("./places/copies.js").Copies} Copies */
/** @typedef {import("./places/symbols.js").Candidate & {place: number, copies?: Copies}} Match An address that a place stands for. */

/** @type {{spec: NonNullable<Hook["watchpoint"]>, watcher: import("./watchpoints/watchpoints.js").Watcher}[]} */
const watched = [];
/** @type {Map<string, Match & {copies: Copies}>} The functions that have copies, by their place and their symbol. */
const copied = new Map();

/** @type {(slots: NativePointer, place: number) => NativePointer} Where the recorder reads a place's address. */
export const slotOf = (slots, place) => slots.add(place * Process.pointerSize);

/**
 * Prepares the hook's watchpoint, if it is one. `slots` holds the address of each place.
 * @param {Hook} hook
 * @param {NativePointer} slots
 */
export function watch({ name, at, entry, watchpoint }, slots) {
  if (!watchpoint) return;
  /** @type {(typeof watched)[number]["watcher"]} */
  const watcher = {
    slot: watched.length,
    size: watchpoint.size,
    address: () => slotOf(slots, at).readPointer(),
    refuse: (error) => note({ note: "refused", hook: name, error }),
    record: rowWriter(entry.ring),
  };
  watched.push({ spec: watchpoint, watcher });
}

/** Arms the watchpoints that wait for no hook, and has all of them follow new threads. */
export function startWatching() {
  if (watched.length === 0) return;
  for (const { spec, watcher } of watched) {
    if (spec.from === null) arm(watcher);
  }
  armNewThreads();
}

/** Hooks the routine that each new thread starts in, since Frida deadlocks if it sets a watchpoint while it observes threads. */
function armNewThreads() {
  const routines = new Set();
  /** @param {InvocationArguments} args Both systems take the routine third. */
  const onEnter = (args) => {
    // Frida starts threads of its own to set a watchpoint, and may hide its module.
    const own = moduleAt(args[2])?.name.startsWith("frida-") ?? true;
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
 * Has a place arm and drop the watchpoints whose `from` and `until` name a hook there.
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
 * Puts all of a place's hooks at one of its addresses.
 * @param {Hook[]} hooks
 * @param {Match} match
 * @param {boolean} [isOfWildcard]
 */
function hookAt(hooks, { place, address, name, symbol, copies }, isOfWildcard) {
  try {
    if (copies) copies.leadPastHooks(address);
    const target = hookable(symbol, address);
    attachWatchers(hooks.filter((hook) => hook.at === place), target);
    const way = attach(hooks, place, target, name);
    if (way !== "jump") note({ note: "patch", place, way });
  } catch (error) {
    if (!isOfWildcard) throw error;
    const cause = `it matches ${name}, and ${/** @type {Error} */ (error).message}`;
    throw new UnclearPlaceError(cause, "Write a wildcard that leaves that one out.");
  }
}

/**
 * @param {Match[]} matches What has just been found in the modules.
 * @param {Place[]} places
 * @param {Module[]} modules
 * @returns {Match[]} One for each address to hook. The modules may also bring copies of what was found earlier.
 */
function withCopies(matches, places, modules) {
  const single = [];
  for (const match of matches) {
    const key = `${match.place} ${match.symbol}`;
    const copies = copiesOf(places[match.place], match, modules);
    if (!copies) single.push(match);
    else if (!copied.has(key)) copied.set(key, { ...match, copies });
  }
  const ofCopies = [...copied.values()].flatMap((match) => match.copies.take(modules).map((address) => ({ ...match, address })));
  return [...single, ...ofCopies];
}

/** @returns {boolean} Whether a module that loads may bring another copy of a function that is hooked. */
export const awaitsCopies = () => copied.size > 0;

/** @param {Module} unloaded */
export function forgetCopies(unloaded) {
  for (const { copies } of copied.values()) copies.forget(unloaded);
}

/** @type {(hooks: Hook[], place: number) => boolean} Whether a program need not have the place. */
export const isOptional = (hooks, place) => hooks.some((hook) => hook.at === place && hook.optional);

/**
 * Finds the places that can be found now, before any is patched, and then hooks them.
 * @param {Settings} settings
 * @param {NativePointer} slots
 * @param {Set<number>} pending
 * @param {Module[]} modules
 * @returns {boolean} Whether no place is wrong.
 */
export function install({ places, hooks }, slots, pending, modules) {
  let isRight = true;
  /** @type {(place: number, action: () => void) => void} Notes the place as wrong if the action throws. */
  const attempt = (place, action) => {
    try {
      action();
    } catch (error) {
      const message = /** @type {Error} */ (error).message;
      const advice = error instanceof UnclearPlaceError ? { similar: [], fix: error.fix } : { similar: similar(places[place], modules) };
      note({ note: "misplaced", place, error: message, ...advice });
      pending.delete(place);
      isRight = false;
    }
  };
  /** @type {Match[]} */
  const found = [];
  /** @type {object[]} */
  const notes = [];
  for (const place of [...pending]) {
    attempt(place, () => {
      const matches = locateEvery(places[place], modules, isOptional(hooks, place));
      if (matches.length === 0) return;
      slotOf(slots, place).writePointer(matches[0].address);
      notes.push({ note: "place", place, address: matches[0].address, matches: matches.length });
      found.push(...matches.map((match) => ({ ...match, place })));
      // A wildcard may match more in a module that loads later.
      if (!places[place].every) pending.delete(place);
    });
  }
  note(...notes);
  const toHook = found.filter(({ place }) => hooks.some((hook) => hook.at === place && !hook.watchpoint));
  const hooked = withCopies(toHook, places, modules);
  reserve(hooked.map(({ address }) => address));
  // A function's start is patched before its middle. At one address, what is patched last runs first.
  // So a call that one copy of a function hands to another goes past only the hooks that are at both.
  const turn = (/** @type {Match} */ { copies }) => (copies ? 1 : 0);
  hooked.sort((one, other) => one.address.compare(other.address) || turn(one) - turn(other) || other.place - one.place);
  for (const match of hooked) attempt(match.place, () => hookAt(hooks, match, places[match.place].every));
  Interceptor.flush();
  return isRight;
}
