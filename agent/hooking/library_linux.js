// Loads an empty shared library to hold the detours. Every unwinder asks the loader which library an address is in,
// also one that is linked statically and stripped, so this is the one place where all of them find the detours' frames.
import { system } from "../memory.js";

const WORD = Process.pointerSize;
const WIDE = WORD === 8;
const [HEADER_SIZE, SEGMENT_SIZE] = WIDE ? [64, 56] : [52, 32];
/** The offsets of its parts. The table of frames grows from the end of the file. */
const [DYNAMIC, HASH, SYMBOLS, STRINGS, TABLE, FILE_SIZE] = [320, 448, 464, 496, 500, 512];
const PAGE = 1 << 16;
/** Frida has loaded its own library from /proc/self/fd, and the loader would take the same name for the same file. */
const FOLDER = "/proc/self/fd/../fd/";

/**
 * @param {number} detours Their offset.
 * @param {number} size Of the library in memory.
 * @returns {NativePointer} The bytes of the file.
 */
function image(detours, size) {
  const file = Memory.alloc(FILE_SIZE);
  /** @type {(offset: number, values: number[]) => void} */
  const putWords = (offset, values) => values.forEach((value, index) => file.add(offset + WORD * index).writePointer(ptr(value)));
  const [LOAD, DYNAMIC_SEGMENT, EH_FRAME, STACK, READ_WRITE] = [1, 2, 0x6474e550, 0x6474e551, 6];
  const segments = [
    { type: LOAD, start: 0, inFile: FILE_SIZE, inMemory: size },
    { type: DYNAMIC_SEGMENT, start: DYNAMIC, inFile: HASH - DYNAMIC, inMemory: HASH - DYNAMIC },
    { type: EH_FRAME, start: TABLE, inFile: FILE_SIZE - TABLE, inMemory: detours - TABLE },
    { type: STACK, start: 0, inFile: 0, inMemory: 0 },
  ];
  const machine = { arm64: 183, x64: 62, ia32: 3 }[/** @type {string} */ (Process.arch)] ?? 0;
  file.writeByteArray([0x7f, 0x45, 0x4c, 0x46, WIDE ? 2 : 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0, machine, 0, 1]);
  putWords(24 + WORD, [HEADER_SIZE]);
  file.add(HEADER_SIZE - 12).writeByteArray([HEADER_SIZE, 0, SEGMENT_SIZE, 0, segments.length]);
  segments.forEach(({ type, start, inFile, inMemory }, index) => {
    const at = HEADER_SIZE + index * SEGMENT_SIZE;
    putWords(at, [type, start, start, start, inFile, inMemory]);
    file.add(at + (WIDE ? 4 : 24)).writeU32(READ_WRITE);
    putWords(at + SEGMENT_SIZE - WORD, [type === LOAD ? Process.pageSize : 4]);
  });
  const [DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT] = [4, 5, 6, 10, 11];
  putWords(DYNAMIC, [DT_HASH, HASH, DT_STRTAB, STRINGS, DT_SYMTAB, SYMBOLS, DT_STRSZ, 1, DT_SYMENT, WIDE ? 24 : 16]);
  file.add(HASH).writeByteArray([1, 0, 0, 0, 1]);
  file.add(TABLE).writeByteArray([1, 0x1b, 0x03, 0x3b]);
  file.add(TABLE + 4).writeS32(detours - TABLE - 4);
  return file;
}

/**
 * @param {number} count How many detours it must hold.
 * @param {number} each The size of one.
 * @returns {{detours: NativePointer, table: NativePointer}} The table is the library's `.eh_frame_hdr`.
 */
export function loadLibrary(count, each) {
  const [RTLD_NOW, TABLE_BYTES_EACH] = [2, 16];
  const detours = PAGE + count * TABLE_BYTES_EACH;
  const descriptor = system("memfd_create", "int", ["pointer", "int"])(Memory.allocUtf8String("twinrun"), 0);
  system("write", "int", ["int", "pointer", "size_t"])(descriptor, image(detours, detours + count * each), FILE_SIZE);
  const handle = system("dlopen", "pointer", ["pointer", "int"])(Memory.allocUtf8String(FOLDER + descriptor), RTLD_NOW);
  system("close", "int", ["int"])(descriptor);
  if (handle.isNull()) throw new Error(`the hooks' library does not load: ${system("dlerror", "pointer", [])().readCString()}`);
  // A handle is the loader's `link_map`, which starts with the library's address.
  const base = handle.readPointer();
  Memory.protect(base.add(detours), count * each, "rwx");
  return { detours: base.add(detours), table: base.add(TABLE) };
}
