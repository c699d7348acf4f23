// Hooks the functions of the system that the mechanism itself must know of: those for signals, jumps and unwinding.
import { system } from "../memory.js";
import { onFork } from "../processes/forks.js";
import { emit, processor } from "./code.js";
import { openGate, stub } from "./gates.js";
import { native, symbol } from "./native.js";
import { takeControl } from "./patches.js";

/**
 * @param {string[]} names
 * @returns {NativePointer[]} The distinct functions of the C library that have these names.
 */
function inLibc(names) {
  const found = names.flatMap((name) => Process.getModuleByName("libc.so.6").findExportByName(name) ?? []);
  return [...new Set(found.map(String))].map((address) => ptr(address));
}

/** @returns {number[]} The ids of Frida's own threads, which it hides from its lists. */
function fridasThreads() {
  const NAME = 19;
  const folder = system("opendir", "pointer", ["pointer"])(Memory.allocUtf8String("/proc/self/task"));
  if (folder.isNull()) return [];
  const read = system("readdir64", "pointer", ["pointer"]);
  const ids = [];
  for (let entry = read(folder); !entry.isNull(); entry = read(folder)) ids.push(Number(entry.add(NAME).readCString()));
  system("closedir", "int", ["pointer"])(folder);
  return ids.filter((id) => id > 0 && Cloak.hasThread(id));
}

/**
 * @param {string} name A function of the C library.
 * @param {string} replacement The C function that takes its place.
 * @param {(next: NativePointer) => void} prepare Gets the way to the original, before the replacement can be called.
 */
function replace(name, replacement, prepare) {
  const [address] = inLibc([name]);
  takeControl(address, true, (next) => {
    prepare(next);
    return emit(address, (writer) => processor.putJump(writer, symbol(replacement)));
  });
}

function watchSignals() {
  const [SIG_DFL, SIG_IGN, HAS_HANDLER] = [0, 1, 2];
  const fronts = Memory.alloc(3 * Process.pointerSize);
  for (const wish of [SIG_DFL, SIG_IGN, HAS_HANDLER]) {
    fronts.add(wish * Process.pointerSize).writePointer(stub(null, "on_signal", "spare register", ptr(wish)));
  }
  replace("sigaction", "set_action", (next) => native.prepareSignals(fronts, next));
  replace("signal", "set_handler", native.prepareSetHandler);
}

/** Keeps the program's signals from Frida's threads, and has the program fork only while those threads are idle. */
function watchFridasThreads() {
  for (const id of fridasThreads()) {
    native.deafenThread(id);
    native.noteFridasThread(id);
  }
  onFork({ before: symbol("wait_for_frida") });
}

/** The C library calls this function first in each new thread. */
function watchLinuxThreads() {
  for (const address of inLibc(["__ctype_init"])) takeControl(address, true, (next) => stub(address, "on_thread_start", next));
}

function watchLinuxStacks() {
  const [thisThread] = inLibc(["pthread_self"]);
  // On x86 the secret that scrambles a `jmp_buf` is in each thread's control block.
  const guard =
    Process.arch === "arm64"
      ? Module.getGlobalExportByName("__pointer_chk_guard")
      : system("pthread_self", "pointer", [])().add(6 * Process.pointerSize);
  native.prepareStacks(Module.getGlobalExportByName("__libc_stack_end").readPointer(), thisThread, guard);
  const watched = {
    enter_longjmp: ["longjmp", "_longjmp", "siglongjmp", "__longjmp_chk"],
    enter_makecontext: ["makecontext"],
    enter_sigaltstack: ["sigaltstack"],
  };
  for (const [handler, names] of Object.entries(watched)) {
    for (const address of inLibc(names)) openGate(address, { enter: symbol(handler) });
  }
}

function watchLinuxLoader() {
  const lookup = Module.findGlobalExportByName("_dl_find_dso_for_object");
  if (lookup) takeControl(lookup, true, (next) => stub(lookup, "on_module_lookup", next));
}

function watchLinuxPages() {
  const watched = { on_remap: ["munmap", "mremap", "mprotect"], on_heap_change: ["sbrk"] };
  for (const [handler, names] of Object.entries(watched)) {
    for (const address of inLibc(names)) takeControl(address, true, (next) => stub(address, handler, next));
  }
}

function watchWindowsStacks() {
  const runtimes = Process.enumerateModules().filter(({ name }) => /^(msvcr|ucrtbase|vcruntime)/i.test(name));
  const jumps = new Set(runtimes.flatMap((module) => module.findExportByName("longjmp")?.toString() ?? []));
  for (const address of jumps) openGate(ptr(address), { enter: symbol("enter_longjmp") });
  if (Process.pointerSize === 4) watchSeh([...jumps].map((address) => ptr(address)));
}

/** @param {NativePointer[]} jumps Each `longjmp`. They have their gates already, so these stubs run first. */
function watchSeh(jumps) {
  const unwind = Process.getModuleByName("ntdll.dll").getExportByName("RtlUnwind");
  let unhooked = NULL;
  takeControl(unwind, true, (next) => {
    unhooked = next;
    return stub(unwind, "on_seh_unwind", next, unhooked);
  });
  for (const address of jumps) takeControl(address, true, (next) => stub(address, "on_seh_longjmp", next, unhooked));
}

/** @param {{exits: boolean, loads: boolean}} needs Whether any hook has an exit, or reads a number from memory. */
export function watchSystem({ exits, loads }) {
  if (Process.platform === "windows") {
    system("AddVectoredExceptionHandler", "pointer", ["int", "pointer"])(1, symbol("exception_handler").readPointer());
    if (exits) watchWindowsStacks();
    return;
  }
  watchSignals();
  watchFridasThreads();
  watchLinuxThreads();
  if (exits) {
    watchLinuxStacks();
    watchLinuxLoader();
  }
  if (loads) watchLinuxPages();
}
