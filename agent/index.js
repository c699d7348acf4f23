// Starts the agent with the hooks that the runner sends as data. It knows no program, and reports only through the rings.
import { addModules, removeModule } from "./frames/frames.js";
import { isDetourLibrary } from "./hooking/detours.js";
import { forget } from "./hooking/patches.js";
import { install, isOptional, startWatching, watch } from "./install.js";
import { allocate } from "./recorder/pins.js";
import { linkedBase, similar } from "./places/places.js";
import { identify, identity, isTarget } from "./processes/processes.js";
import { compile, note } from "./recorder/recorder.js";
import { late } from "./places/symbols.js";
import { runScript, scriptHandles } from "./script/script.js";
import { handle } from "./watchpoints/watchpoints.js";
import { exact } from "./x87.js";

/**
 * @param {Module} module
 * @returns {object}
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
 * @param {Settings} settings
 * @returns {"wrong" | "ready" | "pending"} If wrong, the notes say why. If pending, a place has yet to load.
 */
function start(settings) {
  identify(settings.process);
  const slots = allocate(settings.places.length * Process.pointerSize);
  if (!compile(settings, slots)) return "wrong";

  for (const hook of settings.hooks) watch(hook, slots);

  const main = Process.mainModule;
  const libraries = Process.enumerateModules().filter((module) => !module.base.equals(main.base) && !isDetourLibrary(module));
  const modules = [main, ...libraries];
  const program = { note: "process", arch: Process.arch, linked_base: linkedBase(main), is_target: isTarget() };
  note(program, ...modules.map(describe));
  addModules(modules);

  const pending = new Set(settings.places.keys());
  const right = install(settings, slots, pending, modules);
  const addressOf = (/** @type {number} */ place) => slots.add(place * Process.pointerSize).readPointer();
  for (const place of pending) {
    if (!addressOf(place).isNull()) continue;
    // Looking for what the user may have meant reads every export of every module.
    const expected = isTarget() && !isOptional(settings.hooks, place);
    note({ note: "pending", place, similar: expected ? similar(settings.places[place], modules) : [] });
  }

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
        const offset = addressOf(place).sub(module.base);
        if (offset.compare(module.size) < 0) pending.add(place);
      }
    }),
  });
  observing = true;

  Process.setExceptionHandler(exact(onException));
  startWatching();
  return !right ? "wrong" : pending.size > 0 ? "pending" : "ready";
}

rpc.exports = { start, runScript, identity: () => identity };
