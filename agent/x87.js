// On 32-bit x86, JavaScript's numbers go through the x87 unit, in whatever mode the program's thread has set.
// Direct3D 9 sets single precision, which rounds any address above 16 MiB: a full vector then looks empty.

const STATE_SIZE = 108;
/** mov eax, [esp+4]; fnsave [eax]; push 0x27f; fldcw [esp]; pop eax; ret. That word is double precision, with no traps. */
const SAVE = [0x8b, 0x44, 0x24, 0x04, 0xdd, 0x30, 0x68, 0x7f, 0x02, 0x00, 0x00, 0xd9, 0x2c, 0x24, 0x58, 0xc3];
/** mov eax, [esp+4]; frstor [eax]; ret */
const RESTORE = [0x8b, 0x44, 0x24, 0x04, 0xdd, 0x20, 0xc3];

/** @type {NativePointer} It is kept here because Frida frees what JavaScript no longer holds. */
let code;

/** @returns {NativeFunction<void, [NativePointerValue]>[]} The functions that save and restore the x87 unit. */
function assemble() {
  code = Memory.alloc(Process.pageSize);
  code.writeByteArray([...SAVE, ...RESTORE]);
  Memory.protect(code, Process.pageSize, "r-x");
  return [code, code.add(SAVE.length)].map((at) => new NativeFunction(at, "void", ["pointer"], { scheduling: "exclusive" }));
}

const [save, restore] = Process.arch === "ia32" ? assemble() : [];

/**
 * Gives a callback exact numbers. Each that runs on a thread of the program needs this, unless it only calls the program.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} callback
 * @returns {(...values: Arguments) => Result} The same, with an x87 unit of its own.
 */
export function exact(callback) {
  if (!save) return callback;
  return (...values) => {
    const state = Memory.alloc(STATE_SIZE);
    save(state);
    try {
      return callback(...values);
    } finally {
      restore(state);
    }
  };
}
