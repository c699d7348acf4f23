// Makes room for the detours on Windows, where the program's unwinder finds their frames.
import { system } from "../memory.js";
import { agentFolder } from "../processes/processes.js";
import { processor } from "./code.js";
import { STACK_SHIFT } from "./x86.js";

const NAME = "twinrun-detours-1.dll";
const [PAGE, FILE_SIZE, PE_HEADER, SECTIONS] = [0x1000, 0x400, 0x40, 0x138];

/**
 * @param {Module} module
 * @returns {boolean} Whether MinGW built it. On x86 its exceptions are then unwound with DWARF, and not by the system.
 */
function usesDwarf({ base }) {
  const header = base.add(base.add(0x3c).readU32());
  const sections = header.add(24 + header.add(20).readU16());
  const names = Array.from({ length: header.add(6).readU16() }, (_, index) => sections.add(40 * index).readCString(8));
  return names.includes(".eh_fram");
}

/**
 * @param {number} size
 * @returns {NativePointer} The bytes of a 32-bit library with one empty section of that size.
 */
function image(size) {
  const file = Memory.alloc(FILE_SIZE);
  /** @type {(offset: number, ...values: number[]) => void} */
  const put = (offset, ...values) => values.forEach((value, index) => file.add(offset + 4 * index).writeU32(value));
  const optional = PE_HEADER + 24;
  file.writeUtf8String("MZ");
  put(0x3c, PE_HEADER);
  put(PE_HEADER, 0x4550, 0x1014c, 0, 0, 0, 0x210200e0); // For x86, with one section; a library.
  put(optional, 0x10b);
  put(optional + 28, 0x6a000000, PAGE, 0x200, 6, 0, 6, 0, PAGE + size, FILE_SIZE, 0, 0x1400002); // Base, alignments, sizes.
  put(optional + 92, 16);
  file.add(SECTIONS).writeUtf8String(".text");
  put(SECTIONS + 8, size, PAGE, 0, 0, 0, 0, 0, 0xe0000080); // Zeros that can be read, written and run.
  return file;
}

/**
 * LLVM's unwinder looks for an address in the `.text` of each library, and then reads that library's `.eh_frame`.
 * A library that is loaded cannot be deleted, so all runs share one file.
 * @param {number} size
 * @returns {NativePointer | null}
 */
function inLibrary(size) {
  const [GENERIC_WRITE, CREATE_ALWAYS] = [0x40000000, 2];
  const path = Memory.allocUtf16String(`${agentFolder()}\\${NAME}`);
  const load = () => system("LoadLibraryW", "pointer", ["pointer"])(path);
  const create = system("CreateFileW", "pointer", ["pointer", "int", "int", "pointer", "int", "int", "pointer"]);
  const file = create(path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
  if (!file.equals(NULL.sub(1))) {
    system("WriteFile", "int", ["pointer", "pointer", "int", "pointer", "pointer"])(file, image(size), FILE_SIZE, Memory.alloc(4), NULL);
    system("CloseHandle", "int", ["pointer"])(file);
  }
  const base = load();
  if (base.isNull()) return null;
  // Each detour holds both its code and its frames. The loader allows no sections that overlap, so the second comes now.
  Memory.protect(base, PAGE, "rw-");
  Memory.copy(base.add(SECTIONS + 40), base.add(SECTIONS), 40);
  base.add(SECTIONS + 40).writeByteArray([...".eh_fram"].map((letter) => letter.charCodeAt(0)));
  base.add(PE_HEADER + 6).writeU16(2);
  Memory.protect(base, PAGE, "r--");
  return base.add(PAGE);
}

/**
 * Tells 64-bit Windows that all detours are one function, whose frame is the copy of the arguments.
 * @param {NativePointer} base A free page, which the detours follow.
 * @param {number} size
 * @param {NativePointer} handler Is called when a detour is unwound.
 */
function register(base, size, handler) {
  const [INFO, HANDLER, VERSION_1_WITH_UNWIND_HANDLER, ALLOC_LARGE] = [16, 32, 0x11, 1];
  [PAGE, PAGE + size, INFO].forEach((value, index) => base.add(4 * index).writeU32(value));
  base.add(INFO).writeByteArray([VERSION_1_WITH_UNWIND_HANDLER, 0, 2, 0, 0, ALLOC_LARGE, STACK_SHIFT / 8 - 1, 0, HANDLER]);
  const writer = processor.writer(base.add(HANDLER));
  processor.putJump(writer, handler);
  writer.dispose();
  system("RtlAddFunctionTable", "int", ["pointer", "int", "pointer"])(base, 1, base);
}

/**
 * @param {number} size
 * @param {NativePointer} handler
 * @returns {NativePointer}
 */
export function allocateDetours(size, handler) {
  const [COMMIT_AND_RESERVE, EXECUTE_READWRITE] = [0x3000, 0x40];
  const library = Process.pointerSize === 4 && usesDwarf(Process.mainModule) ? inLibrary(size) : null;
  if (library) return library;
  const allocate = system("VirtualAlloc", "pointer", ["pointer", "size_t", "int", "int"]);
  const base = allocate(NULL, PAGE + size, COMMIT_AND_RESERVE, EXECUTE_READWRITE);
  if (base.isNull()) throw new Error("the program has no memory left for the hooks");
  if (STACK_SHIFT) register(base, size, handler);
  return base.add(PAGE);
}
