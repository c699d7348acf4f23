// Gets memory and functions from the system: what the agent keeps for good, and what it shares with the runner.

/** @type {unknown[]} */
const kept = [];
/** It is looked up once, since the lock on Frida's list of modules must not be taken while a DLL loads. */
const kernel32 = Process.platform === "windows" ? Process.getModuleByName("kernel32.dll") : null;

/**
 * Keeps memory or code for as long as the process lives. Frida frees what JavaScript no longer holds.
 * @param {...unknown} things
 */
export function keepAlive(...things) {
  kept.push(...things);
}

/**
 * @param {number} size
 * @returns {NativePointer} Zeroed memory that lasts as long as the process.
 */
export function allocate(size) {
  const memory = Memory.alloc(Math.max(size, 1));
  keepAlive(memory);
  return memory;
}

/**
 * Returns a function of kernel32 on Windows, or of the C library on Linux.
 * @param {string} name
 * @param {"pointer" | "int"} returns
 * @param {("pointer" | "int" | "size_t")[]} takes
 * @returns {(...values: any[]) => any}
 */
export function system(name, returns, takes) {
  const address = kernel32?.getExportByName(name) ?? Module.getGlobalExportByName(name);
  const abi = kernel32 && Process.arch === "ia32" ? "stdcall" : "default";
  return new NativeFunction(address, returns, /** @type {any} */ (takes), abi);
}

/**
 * Maps the memory that the runner made for the recorder.
 * The handle is closed again, so that the program numbers its own as it does without the agent.
 * @param {Settings["memory"]} memory
 * @returns {NativePointer}
 */
export function mapShared({ name, size }) {
  let view;
  if (Process.platform === "windows") {
    const FILE_MAP_WRITE = 2;
    const open = system("OpenFileMappingW", "pointer", ["int", "int", "pointer"]);
    const handle = open(FILE_MAP_WRITE, 0, Memory.allocUtf16String(name));
    const map = system("MapViewOfFile", "pointer", ["pointer", "int", "int", "int", "size_t"]);
    view = map(handle, FILE_MAP_WRITE, 0, 0, size);
    system("CloseHandle", "int", ["pointer"])(handle);
  } else {
    const [O_RDWR, PROT_READ_WRITE, MAP_SHARED] = [2, 3, 1];
    const fd = system("open", "int", ["pointer", "int"])(Memory.allocUtf8String(name), O_RDWR);
    const map = system("mmap", "pointer", ["pointer", "size_t", "int", "int", "int", "size_t"]);
    view = map(NULL, size, PROT_READ_WRITE, MAP_SHARED, fd, 0);
    system("close", "int", ["int"])(fd);
  }
  if (view.isNull() || view.equals(NULL.sub(1))) throw new Error("the program cannot map the recorder's memory");
  return view;
}

/**
 * @param {import("./hooking/functions.js").Span} span
 * @param {NativePointer} address
 * @returns {NativePointer[]} The aligned words there that hold the address.
 */
export function slotsHolding({ start, end }, address) {
  if (start.equals(end)) return [];
  const matches = Memory.scanSync(start, end.sub(start).toUInt32(), address.toMatchPattern());
  return matches.map((match) => match.address).filter((slot) => slot.and(Process.pointerSize - 1).isNull());
}

/**
 * Makes an import lead to another address, even if its table is read-only.
 * @param {NativePointer} slot
 * @param {NativePointer} address
 */
export function writeSlot(slot, address) {
  const protection = Memory.queryProtection(slot);
  // A linker may put the table among the code, which other threads are running.
  Memory.protect(slot, Process.pointerSize, protection.includes("x") ? "rwx" : "rw-");
  slot.writePointer(address);
  Memory.protect(slot, Process.pointerSize, protection);
}
