// Starts the agent with the hooks that the runner sends as data. It knows no program, and reports only through the rings.
import { addModules, removeModule } from "./frames/frames.js";
import { isDetourLibrary } from "./hooking/detours.js";
import { forget } from "./hooking/patches.js";
import { install, isOptional, slotOf, startWatching, watch } from "./install.js";
import { allocate } from "./memory.js";
import { linkedBase, similar } from "./places/places.js";
import { identify, identity, isTarget } from "./processes/processes.js";
import { compile, note } from "./recorder/recorder.js";
import { late } from "./places/symbols.js";
import { runScript, scriptHandles } from "./script/script.js";
import { handle } from "./watchpoints/watchpoints.js";
import { exact } from "./x87.js";

/**
 * @param {Module} module
 * @returns {object} The note that says where the module is.
 */
const describe = ({ name, base, size }) => ({ note: "module", name, base, size });

/**
 * @param {ExceptionDetails} exception
 * @returns {boolean} Whether it was the agent's own, or the user's script has handled it.
 */
function onException(exception) {
  if (handle(exception) || scriptHandles(exception)) return true;
  if (exception.type !== "system") note({ note: "exception", type: exception.type, address: exception.address });
  return false;
}

/**
 * Compiles the hooks, and places those whose modules have loaded. The rest are placed as theirs load.
 * @param {Settings} settings
 * @returns {"wrong" | "ready" | "pending"} If wrong, the notes say why. If pending, a place has yet to load.
 */
function start(settings) {
  identify(settings.process);
  const slots = allocate(settings.places.length * Process.pointerSize);
  if (!compile(settings, slots)) return "wrong";
  for (const hook of settings.hooks) watch(hook, slots);

  const modules = noteModules();
  const pending = new Set(settings.places.keys());
  const isRight = install(settings, slots, pending, modules);
  noteUnfound(settings, slots, pending, modules);
  followModules(settings, slots, pending);
  Process.setExceptionHandler(exact(onException));
  startWatching();
  if (!isRight) return "wrong";
  return pending.size > 0 ? "pending" : "ready";
}

/**
 * Notes what this process is, and what it has loaded.
 * @returns {Module[]} Its modules, the program first.
 */
function noteModules() {
  const main = Process.mainModule;
  const libraries = Process.enumerateModules().filter((module) => !module.base.equals(main.base) && !isDetourLibrary(module));
  const modules = [main, ...libraries];
  const program = { note: "process", arch: Process.arch, linked_base: linkedBase(main), is_target: isTarget() };
  note(program, ...modules.map(describe));
  addModules(modules);
  return modules;
}

/**
 * Notes each place that no module has yet, with the names that the user may have meant.
 * @param {Settings} settings
 * @param {NativePointer} slots
 * @param {Set<number>} pending
 * @param {Module[]} modules
 */
function noteUnfound(settings, slots, pending, modules) {
  for (const place of pending) {
    if (!slotOf(slots, place).readPointer().isNull()) continue;
    // Looking for what the user may have meant reads every export of every module.
    const expected = isTarget() && !isOptional(settings.hooks, place);
    note({ note: "pending", place, similar: expected ? similar(settings.places[place], modules) : [] });
  }
}

/**
 * Looks for the pending places in each module that loads from now on.
 * @param {Settings} settings
 * @param {NativePointer} slots
 * @param {Set<number>} pending
 */
function followModules(settings, slots, pending) {
  // Frida first reports the modules that are there already.
  let observing = false;
  Process.attachModuleObserver({
    onAdded: exact((module) => {
      if (!observing) return;
      late.add(module);
      note(describe(module));
      addModules([module]);
      if (pending.size > 0) install(settings, slots, pending, [module]);
    }),
    // A module that is loaded again has lost its hooks, so its places are looked for anew.
    onRemoved: exact((module) => {
      removeModule(module);
      forget({ start: module.base, end: module.base.add(module.size) });
      for (const place of settings.places.keys()) {
        const offset = slotOf(slots, place).readPointer().sub(module.base);
        if (offset.compare(module.size) < 0) pending.add(place);
      }
    }),
  });
  observing = true;
}

rpc.exports = {
  // Each call from the runner costs a round trip, so one answer has all that it needs.
  start: (/** @type {Settings} */ settings) => ({ state: start(settings), identity }),
  runScript,
};
