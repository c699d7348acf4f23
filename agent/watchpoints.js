// Hardware watchpoints: which instruction writes to an address, and who called it.

/**
 * @typedef {object} Watcher
 * @property {number} slot Of the processor's four.
 * @property {number} size
 * @property {() => NativePointer} address
 * @property {(caller: NativePointer, values: (NativePointer | UInt64)[]) => void} record
 * @property {(error: string) => void} refuse
 */

const CALLERS = 4;

/** @type {Map<Watcher, {before: string, hits: number}>} */
const armed = new Map();
/** @type {Map<number, {watchers: Watcher[], instruction: NativePointer, callers: NativePointer[]}>} By thread. */
const stepping = new Map();

/**
 * @param {Watcher} watcher
 * @returns {UInt64}
 */
function read({ address, size }) {
  const value = Memory.alloc(8);
  Memory.copy(value, address(), size);
  return value.readU64();
}

/** @returns {ThreadDetails} */
const currentThread = () => /** @type {ThreadDetails} */ (Process.findThreadById(Process.getCurrentThreadId()));

/**
 * On Linux enumerateThreads stops every thread in turn, Frida's own too, and hangs in one call of 50: the SIGCONT
 * for a thread that blocks signals cancels the SIGSTOP for the next.
 * @returns {StableThreadDetails[]}
 */
function threads() {
  if (Process.platform !== "linux") return Process.enumerateThreads();
  /** @type {StableThreadDetails[]} */
  const found = [];
  Process.attachThreadObserver({ onAdded: (thread) => void found.push(thread) }).detach();
  return found;
}

/** @param {Watcher} watcher */
export function arm(watcher) {
  if (armed.has(watcher)) return;
  const address = watcher.address();
  if (address.isNull() || !address.and(watcher.size - 1).isNull()) {
    return watcher.refuse(`its address is unknown or is no multiple of ${watcher.size}`);
  }
  armed.set(watcher, { before: `${read(watcher)}`, hits: 0 });
  try {
    for (const thread of threads()) thread.setHardwareWatchpoint(watcher.slot, address, watcher.size, "w");
  } catch (error) {
    armed.delete(watcher);
    watcher.refuse(`this machine has no hardware watchpoints (${/** @type {Error} */ (error).message})`);
  }
}

/** For a thread that has started since they were armed. */
export function armThisThread() {
  for (const { slot, address, size } of armed.keys()) currentThread().setHardwareWatchpoint(slot, address(), size, "w");
}

/** @param {Watcher} watcher */
export function drop(watcher) {
  const state = armed.get(watcher);
  if (!state) return;
  for (const thread of threads()) thread.unsetHardwareWatchpoint(watcher.slot);
  armed.delete(watcher);
  const value = read(watcher);
  if (`${value}` === state.before) return;
  if (state.hits > 0) return watcher.record(NULL, [NULL, value, ...Array(CALLERS - 1).fill(NULL)]);
  // Some virtual machines accept a watchpoint and never raise it.
  watcher.refuse(
    "the memory changed unseen: the kernel or a thread of the system wrote it, or this machine has no hardware watchpoints",
  );
}

/**
 * x86 stops after the write. Decoding from a little way back falls into step before it gets there.
 * @param {NativePointer} next
 * @returns {NativePointer}
 */
function instructionBefore(next) {
  for (let back = 48; back > 0; back--) {
    try {
      let instruction = Instruction.parse(next.sub(back));
      while (instruction.next.compare(next) < 0) instruction = Instruction.parse(instruction.next);
      if (instruction.next.equals(next)) return instruction.address;
    } catch {
      // Not code from there: try one byte later.
    }
  }
  return next;
}

/**
 * The processor does not say which watchpoint it met, so it is those whose value changed, or else all.
 * @param {NativePointer} instruction
 * @param {NativePointer[]} callers
 */
function report(instruction, callers) {
  const all = [...armed];
  const changed = all.filter(([watcher, state]) => `${read(watcher)}` !== state.before);
  for (const [watcher, state] of changed.length > 0 ? changed : all) {
    const value = read(watcher);
    const [first, ...rest] = Array.from({ length: CALLERS }, (_, depth) => callers[depth] ?? NULL);
    Object.assign(state, { before: `${value}`, hits: state.hits + 1 });
    watcher.record(first, [instruction, value, ...rest]);
  }
}

/**
 * @param {ExceptionDetails} exception
 * @returns {boolean} Whether it was a watchpoint's. Every other is the program's own.
 */
export function handle({ type, context }) {
  const id = Process.getCurrentThreadId();
  const step = stepping.get(id);
  if ((armed.size === 0 && !step) || (type !== "single-step" && type !== "breakpoint")) return false;
  if (step) {
    stepping.delete(id);
    const thread = currentThread();
    thread.unsetHardwareBreakpoint(0);
    for (const { slot, address, size } of step.watchers.filter((watcher) => armed.has(watcher))) {
      thread.setHardwareWatchpoint(slot, address(), size, "w");
    }
    report(step.instruction, step.callers);
    return true;
  }
  const arm64 = Process.arch === "arm64";
  const own = arm64 ? Instruction.parse(context.pc).mnemonic === "brk" : [0, 1].some((n) => context.pc.sub(n).readU8() === 0xcc);
  if (type === "breakpoint" && own) return false;
  // On x86 Frida's exact unwinder takes the context for a function's entry, so the stack is scanned instead.
  const frames = Thread.backtrace(context, arm64 ? Backtracer.ACCURATE : Backtracer.FUZZY);
  const callers = frames.filter(
    (frame, depth) => Process.findModuleByAddress(frame) && !frame.equals(frames[depth - 1] ?? context.pc),
  );
  if (!arm64) {
    report(instructionBefore(context.pc), callers);
    return true;
  }
  // arm64 stops before the write, so let it happen and stop again on the next instruction.
  const thread = currentThread();
  for (const { slot } of armed.keys()) thread.unsetHardwareWatchpoint(slot);
  thread.setHardwareBreakpoint(0, context.pc.add(4));
  stepping.set(id, { watchers: [...armed.keys()], instruction: context.pc, callers });
  return true;
}
