// Starts the agent with the hooks that the runner sends as data. It knows no program, and reports only through the rings.
import { forgetFrames } from "./frames/frames.js";
import { isDetourLibrary } from "./hooking/detours.js";
import { forget } from "./hooking/patches.js";
import { awaitsCopies, forgetCopies, install, isOptional, slotOf, startWatching, watch } from "./install.js";
import { allocate } from "./memory.js";
import { observeDlls } from "./places/late_dlls.js";
import { addModules, isIn, isSystemDll, removeModule } from "./places/modules.js";
import { loadDemangler } from "./places/names.js";
import { linkedBase, similar } from "./places/places.js";
import { identify, identity, isTarget } from "./processes/processes.js";
import { compile, note } from "./recorder/recorder.js";
import { late } from "./places/symbols.js";
import { runScript, scriptHandles } from "./script/script.js";
import { traceModule } from "./tracing/stalker.js";
import { handle } from "./watchpoints/watchpoints.js";
import { exact } from "./x87.js";

/**
 * @param {Module} module
 * @returns {object} The note that says where the module is.
 */
function describe(module) {
  const { name, base, size } = module;
  return { note: "module", name, base, size, is_system_dll: isSystemDll(module) || undefined };
}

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
  forgetFrames();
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
  /** @param {Module} module */
  const onAdded = (module) => {
    late.add(module);
    note(describe(module));
    addModules([module]);
    traceModule(module);
    forgetFrames();
    if (pending.size > 0 || awaitsCopies()) install(settings, slots, pending, [module]);
  };
  /** @param {Module} module If it is loaded again it will have lost its hooks, so its places are looked for anew. */
  const onRemoved = (module) => {
    removeModule(module);
    forgetFrames();
    forgetCopies(module);
    forget({ start: module.base, end: module.base.add(module.size) });
    for (const place of settings.places.keys()) {
      if (isIn(module, slotOf(slots, place).readPointer())) pending.add(place);
    }
  };
  if (Process.platform === "windows") {
    // The name of a C++ function may have to be read while its DLL loads, which is no time to load another.
    if ([...pending].some((place) => settings.places[place].kind === "symbol" && !isOptional(settings.hooks, place))) loadDemangler();
    observeDlls({ onAdded, onRemoved });
    return;
  }
  // Frida first reports the modules that are there already.
  let observing = false;
  Process.attachModuleObserver({
    onAdded: exact((module) => {
      if (observing) onAdded(module);
    }),
    onRemoved: exact(onRemoved),
  });
  observing = true;
}

rpc.exports = {
  // Each call from the runner costs a round trip, so one answer has all that it needs.
  start: (/** @type {Settings} */ settings) => ({ state: start(settings), identity }),
  runScript,
};
