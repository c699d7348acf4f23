// Sets up the tracing of a run: which code is the program's own, and where threads begin to be followed.
import { isDetourLibrary } from "../hooking/detours.js";
import { isInsideFunction } from "../hooking/flow.js";
import { openGate, stub, whenEntered } from "../hooking/gates.js";
import { symbol } from "../hooking/native.js";
import { watchPatches } from "../hooking/patches.js";
import { allocate, system } from "../memory.js";
import { isMain, isRuntime, isSystemDll, moduleAt } from "../places/modules.js";
import { onFork } from "../processes/forks.js";
import { isTarget } from "../processes/processes.js";
import { note } from "../recorder/recorder.js";
import { exact } from "../x87.js";

const WINDOWS = Process.platform === "windows";
/** The treatments of lanes.c. */
const [FOLLOWED, OWN, NATIVE, ABANDONED, EXITS, MAY_EXIT] = [0, 1, 2, 3, 4, 5];
/** Room for `tracing` of lanes.c, and for a chunk at any alignment. */
const [STATE_SIZE, SCRATCH_SIZE] = [1 << 19, 6 << 16];
/** A word has 28 bits for an offset in the program's own code. */
const MOST_CODE = 1 << 28;
/** Offsets in a PE header. */
const [ENTRY_POINT, SIZE_OF_IMAGE] = [40, 80];

/** The paths of the libraries that come with Linux, and of those that have no file. */
const OF_LINUX = /^(\/usr)?\/lib(32|64)?\/|^\/memfd:|^\/proc\/|^linux-/;
/** The system's functions that do not come back to their caller, and what each means for the trace. */
const NO_RETURN = WINDOWS
  ? { RaiseException: ABANDONED, RtlRaiseException: ABANDONED, RtlUnwindEx: ABANDONED, ExitProcess: EXITS, RtlExitUserProcess: EXITS }
  : { _exit: EXITS, execve: MAY_EXIT };

/** @type {Trace | undefined} */
let trace;
/** @type {(start: NativePointer, size: NativePointer, treatment: number, offset: number) => void} */
let addRange;
/** @type {Map<string, number>} Where each of the program's own modules starts in its code, by path. */
const offsets = new Map();
let codeSize = 0;
/** @type {Set<string>} */
const notedMemory = new Set();

/** @type {(address: NativePointer, treatment: number) => void} */
const treat = (address, treatment) => addRange(address, ptr(1), treatment, 0);

/** @type {(module: Module) => boolean} */
const isFridas = (module) => module.name.startsWith("frida-");

/** @type {(module: Module) => boolean} Whether its blocks are recorded. */
function isOwn(module) {
  if (isMain(module)) return true;
  if (trace?.modules.some((name) => name.toLowerCase() === module.name.toLowerCase())) return true;
  const isSystems = WINDOWS ? isSystemDll(module) : OF_LINUX.test(module.path);
  return !isSystems && !isFridas(module) && !isDetourLibrary(module);
}

/**
 * On Linux every library is followed, so that calls back into the program are seen. On Windows only the C library is,
 * since Stalker hangs in Wine's system calls, and the translation of a graphics driver would fill the memory.
 * @type {(module: Module | null) => boolean}
 */
const runsNatively = (module) => WINDOWS && module !== null && !isOwn(module) && !isRuntime(module) && !isDetourLibrary(module);

/**
 * Has Stalker follow this thread. On Windows, Stalker must not be touched before this. It would then see exceptions
 * before the agent does, and in a 32-bit program it takes those of watchpoints for its own.
 * @param {NativePointer} tracer
 */
function follow(tracer) {
  // The program's code is taken not to change, so that Stalker never compares it with its copy.
  Stalker.trustThreshold = 0;
  Stalker.follow(Process.getCurrentThreadId(), { transform: symbol("transform"), data: tracer });
}

/** @returns {Record<string, NativePointer>} What the tracer's C links to. */
export function tracerSymbols() {
  return {
    tracing: allocate(STATE_SIZE),
    follow_thread: new NativeCallback(exact(follow), "void", ["pointer"]),
    note_memory: new NativeCallback(exact(noteMemory), "void", []),
  };
}

/** Notes the memory that is new, so that a reader of the trace can tell pointers from numbers. */
function noteMemory() {
  const ranges = Process.enumerateRanges("r--").map(({ base, size }) => [`${base}`, size]);
  const fresh = ranges.filter((range) => !notedMemory.has(`${range}`));
  for (const range of fresh) notedMemory.add(`${range}`);
  if (fresh.length > 0) note({ note: "memory", ranges: fresh });
}

/**
 * Readies the tracer, before any place is patched. Only the target is traced, and not its launcher.
 * @param {Settings} settings
 * @param {NativePointer} shared The runner's memory.
 */
export function prepareTracing(settings, shared) {
  if (!settings.trace || !isTarget()) return;
  trace = settings.trace;
  // Stalker takes this function for the end of its thread. But `exit` calls it too, before the program's exit handlers.
  const destructors = WINDOWS ? null : Module.findGlobalExportByName("__call_tls_dtors");
  if (destructors) Stalker.exclude({ base: destructors, size: 1 });
  const within = settings.hooks.find((hook) => hook.name === trace?.within);
  const prepare = new NativeFunction(symbol("prepare_tracing"), "void", ["pointer", "pointer", "pointer", "uint", "uint"]);
  const pool = shared.add(settings.memory.chunks);
  prepare(pool, allocate(SCRATCH_SIZE), stub(null, "on_full", "return"), settings.rings.length, within?.entry.ring ?? 0);
  addRange = new NativeFunction(symbol("add_range"), "void", ["pointer", "pointer", "uint", "uint"]);
  new NativeFunction(symbol("keep_agent_native"), "void", [])();
  if (WINDOWS) keepFridasDllNative();
  // The program comes first in its own code.
  offsets.set(Process.mainModule.path, 0);
  codeSize = Process.mainModule.size;
  Process.enumerateModules().forEach(traceModule);
  watchPatches(followIntoHook);
  noteMemory();
}

/** Frida leaves its own DLL out of its list of modules, so Windows is asked where it is. */
function keepFridasDllNative() {
  const FROM_ADDRESS_WITHOUT_REFERENCE = 6;
  const inside = new NativeFunction(symbol("address_of_caller"), "pointer", [])();
  const handle = Memory.alloc(Process.pointerSize);
  system("GetModuleHandleExW", "int", ["int", "pointer", "pointer"])(FROM_ADDRESS_WITHOUT_REFERENCE, inside, handle);
  const base = handle.readPointer();
  addRange(base, ptr(headerField(base, SIZE_OF_IMAGE)), NATIVE, 0);
}

/**
 * Tells the tracer what to do about the code of a module that has loaded.
 * @param {Module} module
 */
export function traceModule(module) {
  if (!trace) return;
  if (isOwn(module)) addOwn(module);
  else if (WINDOWS) addRange(module.base, ptr(module.size), runsNatively(module) ? NATIVE : FOLLOWED, 0);
  if (!/^(libc\.so|kernel32|kernelbase|ntdll)/i.test(module.name)) return;
  for (const [name, treatment] of Object.entries(NO_RETURN)) {
    const address = module.findExportByName(name);
    if (address) treat(address, treatment);
  }
}

/** @param {Module} module */
function addOwn(module) {
  if (!offsets.has(module.path)) {
    if (codeSize + module.size > MOST_CODE) return note({ note: "untraced", what: `${module.name}, as a trace holds 256 MB of code` });
    offsets.set(module.path, codeSize);
    codeSize += module.size;
  }
  const offset = offsets.get(module.path) ?? 0;
  addRange(module.base, ptr(module.size), OWN, offset);
  note({ note: "traced", name: module.name, base: module.base, size: module.size, offset, system: Process.platform });
}

/**
 * A hook on a function of the system is followed, so that it sees its true caller. The function itself is not.
 * @type {Parameters<typeof watchPatches>[0]}
 */
function followIntoHook({ address, island, moved }) {
  if (!runsNatively(moduleAt(address))) return;
  treat(address, FOLLOWED);
  if (island) treat(island, FOLLOWED);
  treat(moved, NATIVE);
}

/** Has forked children followed, and the whole program from its entry point unless the trace is limited to a hook. */
export function startTracing() {
  if (!trace) return;
  onFork({ inChild: symbol("trace_fork") });
  if (trace.within !== null) return;
  if (WINDOWS) {
    openGate(entryPoint(), region("open_region"));
  } else {
    // The runner has borrowed the entry point for now. The code there does nothing but call this function.
    const start = Module.findGlobalExportByName("__libc_start_main");
    if (start) openGate(start, { enter: symbol("open_endless_region"), isFunction: true });
  }
  followNewThreads();
}

/** @type {(enter: string) => import("../hooking/gates.js").Gate} */
const region = (enter) => ({ enter: symbol(enter), leave: symbol("close_region") });

/** @type {(base: NativePointer, offset: number) => number} Reads a field of a Windows module's PE header. */
const headerField = (base, offset) => base.add(base.add(0x3c).readU32() + offset).readU32();

/** @returns {NativePointer} Where a Windows program begins to run, as its header says. */
function entryPoint() {
  const { base } = Process.mainModule;
  return base.add(headerField(base, ENTRY_POINT));
}

/** Makes a region of the routine that each new thread starts in. */
function followNewThreads() {
  const thirdArgument = new NativeFunction(symbol("third_argument"), "pointer", ["pointer"]);
  const routines = new Set();
  /** @param {NativePointer} registers Both systems take the routine third. */
  const onCreate = (registers) => {
    const routine = thirdArgument(registers);
    const module = moduleAt(routine);
    if (!module || isFridas(module) || runsNatively(module) || routines.has(`${routine}`)) return;
    routines.add(`${routine}`);
    try {
      openGate(routine, region("open_region"));
    } catch (error) {
      note({ note: "untraced", what: `the threads that start at ${module.name}+${routine.sub(module.base)}, as ${/** @type {Error} */ (error).message}` });
    }
  };
  const creators = WINDOWS
    ? ["kernel32.dll", "kernelbase.dll"].map((name) => Process.findModuleByName(name)?.findExportByName("CreateThread"))
    : [Module.findGlobalExportByName("pthread_create")];
  for (const address of creators) {
    if (address) whenEntered(address, onCreate, true);
  }
}

/**
 * Gives the trace its gates at a place, if the tick is there or the hook that limits it. Call it before the place's
 * hooks are attached, so that they run first.
 * @param {Hook[]} here The hooks at the place.
 * @param {NativePointer} address
 */
export function traceAt(here, address) {
  const names = here.map((hook) => hook.name);
  if (trace?.within && names.includes(trace.within)) {
    openGate(address, region("open_hooked_region"));
  } else if (trace?.tick && names.includes(trace.tick)) {
    const rejoining = { enter: symbol("on_tick_and_rejoin"), leave: symbol("leave_after_tick") };
    openGate(address, WINDOWS && !isInsideFunction(address) ? rejoining : { enter: symbol("on_tick") });
  }
}
