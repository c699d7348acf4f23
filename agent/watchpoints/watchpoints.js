// Uses hardware watchpoints to record which instruction writes to an address, and who called it.
import { callersAt } from "./callers.js";
import { note } from "../recorder/recorder.js";
import { extentOf, failStore, makeStore, prepareStores, storeAt } from "./writes_arm64.js";
import { findWriter } from "./writes_x86.js";

/**
 * @typedef {object} Watcher One watchpoint of the probe.
 * @property {number} slot Which of the processor's four watchpoints it uses.
 * @property {number} size
 * @property {() => NativePointer} address
 * @property {(caller: NativePointer, values: (NativePointer | UInt64)[]) => void} record
 * @property {(error: string) => void} refuse
 */

/** @typedef {{address: NativePointer, size: number}} Extent Some bytes of memory. */
/** @typedef {Extent & {watcher: Watcher, latest: UInt64}} Word What an armed watcher watches, and its last known value. */
/** @typedef {{instruction: NativePointer, callers: NativePointer[]}} Writer */

const CALLERS = 4;
/** @type {Writer} */
const UNKNOWN_WRITER = { instruction: NULL, callers: [] };

/** @type {Map<Watcher, Word>} */
const armed = new Map();
/** @type {Map<number, Writer & {words: Word[]}>} The arm64 threads that are stepping past a write, by their ids. */
const stepping = new Map();
/** @type {Set<number>} The arm64 threads that have stopped at an exclusive store since the last write. */
const retrying = new Set();
let wasEverArmed = false;
let wasEverRaised = false;
let unnotedMilliseconds = 0;

/**
 * @param {Extent} word
 * @returns {UInt64}
 */
function read({ address, size }) {
  if (size === 8) return address.readU64();
  if (size === 4) return uint64(address.readU32());
  return uint64(size === 2 ? address.readU16() : address.readU8());
}

/** @type {(word: Word) => boolean} */
const hasChanged = (word) => !read(word).equals(word.latest);

/** @type {(one: Extent, other: Extent) => boolean} */
const overlap = (one, other) =>
  one.address.compare(other.address.add(other.size)) < 0 && other.address.compare(one.address.add(one.size)) < 0;

/**
 * Returns the program's threads.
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

/** @returns {ThreadDetails} */
const currentThread = () => /** @type {ThreadDetails} */ (Process.findThreadById(Process.getCurrentThreadId()));

/** @type {(thread: StableThreadDetails, word: Word) => void} */
const watchIn = (thread, { watcher, address, size }) => thread.setHardwareWatchpoint(watcher.slot, address, size, "w");

/**
 * Starts watching in every thread, or has the watcher refuse and say why.
 * @param {Watcher} watcher
 */
export function arm(watcher) {
  if (Process.arch === "arm64" && Process.platform === "linux") prepareStores();
  if (armed.has(watcher)) return;
  const extent = { address: watcher.address(), size: watcher.size };
  if (extent.address.isNull() || !extent.address.and(extent.size - 1).isNull()) {
    return watcher.refuse(`its address is unknown or is no multiple of ${extent.size}`);
  }
  const word = { ...extent, watcher, latest: read(extent) };
  armed.set(watcher, word);
  wasEverArmed = true;
  try {
    for (const thread of threads()) watchIn(thread, word);
  } catch (error) {
    armed.delete(watcher);
    watcher.refuse(`this machine has no hardware watchpoints (${/** @type {Error} */ (error).message})`);
  }
}

/** Sets the armed watchpoints in a thread that has started since they were armed. */
export function armThisThread() {
  for (const word of armed.values()) watchIn(currentThread(), word);
}

/**
 * Stops watching. A change that raised no watchpoint is recorded now, with an unknown writer.
 * @param {Watcher} watcher
 */
export function drop(watcher) {
  const word = armed.get(watcher);
  if (!word) return;
  for (const thread of threads()) thread.unsetHardwareWatchpoint(watcher.slot);
  armed.delete(watcher);
  if (!hasChanged(word)) return;
  if (wasEverRaised) return report([word], UNKNOWN_WRITER);
  // Some virtual machines accept a watchpoint and never raise it.
  watcher.refuse(
    "the memory changed unseen: the kernel or a thread of the system wrote it, or this machine has no hardware watchpoints",
  );
}

/**
 * Records one event for each word.
 * @param {Word[]} words Those that were just written.
 * @param {Writer} writer
 */
function report(words, { instruction, callers }) {
  retrying.clear();
  const [first, ...rest] = Array.from({ length: CALLERS }, (_, depth) => callers[depth] ?? NULL);
  words.sort((one, other) => one.watcher.slot - other.watcher.slot);
  // Recording lets other threads run, so every value is read first.
  for (const word of words) word.latest = read(word);
  const values = words.map((word) => word.latest);
  words.forEach((word, position) => word.watcher.record(first, [instruction, values[position], ...rest]));
}

/**
 * Reads the signal's `siginfo_t`, which Linux puts on the stack beside its context.
 * @param {ExceptionDetails} exception
 * @returns {{isFromDebugRegister: boolean, address: NativePointer}}
 */
function signalOf({ nativeContext }) {
  const TRAP_HWBKPT = 4;
  const details = Process.arch === "x64" ? nativeContext.add(304) : nativeContext.sub(128);
  const address = details.add(Process.pointerSize === 8 ? 16 : 12).readPointer();
  return { isFromDebugRegister: details.add(8).readS32() === TRAP_HWBKPT, address };
}

/**
 * @param {ExceptionDetails} exception
 * @returns {Word[]} Those that the status register DR6 names. Only Windows passes that on.
 */
function namedByProcessor({ nativeContext }) {
  if (Process.platform !== "windows") return [];
  const register = nativeContext.add(Process.pointerSize === 4 ? 0x14 : 0x68);
  const status = register.readU32();
  register.writeU32(0); // The processor never clears it.
  return [...armed.values()].filter(({ watcher }) => status & (1 << watcher.slot));
}

/**
 * Records a write that has just been made, with the instruction that made it if that can be told.
 * @param {ExceptionDetails} exception
 */
function afterWriteOnX86(exception) {
  const named = namedByProcessor(exception);
  const words = named.length > 0 ? named : [...armed.values()];
  const found = findWriter(exception.context, words, (extent) => words.filter((word) => overlap(word, extent)));
  let writer = UNKNOWN_WRITER;
  if (found) writer = { instruction: found.instruction, callers: callersAt(exception.context, CALLERS) };
  if (named.length > 0) report(named, writer);
  else if (found) report(found.written, writer);
  else report(words.filter(hasChanged), writer);
}

/**
 * @param {NativePointer} address One of those that an instruction writes to, most often the first.
 * @param {Word[]} words
 * @returns {Word | undefined} The word that has the address, or else the next after it, or else the last before it.
 */
function wordMetAt(address, words) {
  const inOrder = [...words].sort((one, other) => one.address.compare(other.address));
  return inOrder.find((word) => address.compare(word.address.add(word.size)) < 0) ?? inOrder[inOrder.length - 1];
}

/**
 * Lets an instruction write to one word, and stops the thread after it. If it writes to another too, it comes here again.
 * @param {ExceptionDetails} exception
 * @param {Writer} writer
 */
function beginStep(exception, writer) {
  const id = Process.getCurrentThreadId();
  const step = stepping.get(id) ?? { ...writer, words: [] };
  const stillWatched = [...armed.values()].filter((word) => !step.words.includes(word));
  const word = wordMetAt(signalOf(exception).address, stillWatched);
  if (!word) return;
  const thread = currentThread();
  thread.unsetHardwareWatchpoint(word.watcher.slot);
  if (step.words.length === 0) thread.setHardwareBreakpoint(0, writer.instruction.add(4));
  step.words.push(word);
  stepping.set(id, step);
}

/**
 * Records the write that the thread has stepped past, and watches its words again.
 * @param {Writer & {words: Word[]}} step
 */
function endStep(step) {
  stepping.delete(Process.getCurrentThreadId());
  const words = step.words.filter((word) => armed.get(word.watcher) === word);
  report(words, step);
  const thread = currentThread();
  thread.unsetHardwareBreakpoint(0);
  for (const word of words) watchIn(thread, word);
}

/**
 * Gets a thread past the write that it has stopped before: by making it, or else by stepping.
 * @param {ExceptionDetails} exception
 */
function beforeWriteOnArm64(exception) {
  const { context } = exception;
  const id = Process.getCurrentThreadId();
  const step = stepping.get(id);
  if (step && !step.instruction.equals(context.pc)) return endStep(step);
  const writer = { instruction: context.pc, callers: callersAt(context, CALLERS) };
  const store = step ? null : storeAt(context);
  if (!store) return beginStep(exception, writer);
  if (store.status && !retrying.has(id)) {
    // Another thread may have written since this one loaded the word. On its next try, that is known.
    retrying.add(id);
    return failStore(store, context);
  }
  const extent = extentOf(store, context);
  if (!makeStore(store, context, extent)) return beginStep(exception, writer);
  const written = [...armed.values()].filter((word) => overlap(word, extent));
  report(written, writer);
}

/**
 * Notes each second that watchpoints take from the program, so that a time-out can be explained.
 * @param {number} milliseconds
 */
function spend(milliseconds) {
  unnotedMilliseconds += milliseconds;
  if (unnotedMilliseconds < 1000) return;
  unnotedMilliseconds -= 1000;
  note({ note: "watched_a_second" });
}

/**
 * Records the write behind an exception, if a watchpoint raised it.
 * @param {ExceptionDetails} exception
 * @returns {boolean} Whether it was a watchpoint's. Every other is the program's own.
 */
export function handle(exception) {
  if (!wasEverArmed) return false;
  if (Process.platform === "windows") {
    if (exception.type !== "single-step" || (armed.size === 0 && !wasEverRaised)) return false;
  } else if (exception.type !== "breakpoint" || !signalOf(exception).isFromDebugRegister) {
    return false;
  }
  wasEverRaised = true;
  const start = Date.now();
  if (Process.arch === "arm64") beforeWriteOnArm64(exception);
  else afterWriteOnX86(exception);
  spend(Date.now() - start);
  return true;
}
