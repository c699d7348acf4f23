// Starts `execve` again when a signal interrupts it, on Linux.
//
// The call waits at the runner's gate (runner/linux/gate.py). A signal that comes before the runner has taken it up
// makes it fail with EINTR, which programs do not expect of it: a shell would report that it cannot start the game.
import { native, symbol } from "../hooking/native.js";

const LONGEST_JUMP = 20;
/** The arm64 instruction `bti c`, which a function must start with where indirect calls are checked. */
const LANDING_PAD = 0xd503245f;

/**
 * @param {NativePointer} from
 * @param {NativePointer} to
 */
function writeJump(from, to) {
  Memory.patchCode(from, LONGEST_JUMP, (writable) => {
    if (Process.arch === "arm64") {
      const writer = new Arm64Writer(writable, { pc: from });
      writer.putInstruction(LANDING_PAD);
      writer.putLdrRegAddress("x16", to);
      writer.putBrReg("x16");
      writer.flush();
    } else {
      const writer = new X86Writer(writable, { pc: from });
      writer.putJmpAddress(to);
      writer.flush();
    }
  });
}

/** Replaces the GNU C library's function, which is no more than the system call. */
export function retryInterruptedExec() {
  const library = Process.findModuleByName("libc.so.6");
  if (!library) return;
  native.prepareExec(library.getExportByName("__errno_location"));
  writeJump(library.getExportByName("execve"), symbol("retrying_execve"));
}
