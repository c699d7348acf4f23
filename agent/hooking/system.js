// Hooks the functions of the system that the mechanism itself must know of: those for signals, jumps and unwinding.
import { system } from "../memory.js";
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

function watchSignals() {
  const [sigaction] = inLibc(["sigaction"]);
  takeControl(sigaction, true, (next) => {
    native.prepareSignals(stub(null, "on_signal", "spare register"), next);
    return emit(sigaction, (writer) => processor.putJump(writer, symbol("set_action")));
  });
  for (const id of fridasThreads()) native.deafenThread(id);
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
  if (Process.pointerSize === 4) {
    const unwind = Process.getModuleByName("ntdll.dll").getExportByName("RtlUnwind");
    openGate(unwind, { enter: symbol("enter_unwind"), leave: symbol("leave_unwind") });
  }
}

/** @param {{exits: boolean, loads: boolean}} needs Whether any hook has an exit, or reads a number from memory. */
export function watchSystem({ exits, loads }) {
  if (Process.platform === "windows") {
    system("AddVectoredExceptionHandler", "pointer", ["int", "pointer"])(1, symbol("exception_handler").readPointer());
    if (exits) watchWindowsStacks();
    return;
  }
  watchSignals();
  if (exits) watchLinuxStacks();
  if (loads) watchLinuxPages();
}
