// Knows which of the run's processes this is. The runner names each program, and recorder.c names its forked children.
import { retryInterruptedExec } from "./exec_retry.js";
import { closeInForks, declareResident, findSockets } from "./frida_sockets.js";

/** The layout of `Identity` in recorder.c. runner/hooks/inject.py reads the token and the name too. */
const [TOKEN, FIRST, NAME, LONGEST_NAME] = [0, 8, 24, 4000];

export const identity = Memory.alloc(NAME + LONGEST_NAME + 1);

let target = true;
let ownFolder = "";
/** @type {number[]} Frida's own, on Linux. */
let sockets = [];

/**
 * @param {unknown} value
 * @returns {string} JSON that is all ASCII, so that it has one byte for each character.
 */
export function asciiJson(value) {
  const escape = (/** @type {string} */ letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(/[^ -~]/g, escape);
}

/**
 * @param {string} name
 * @returns {string} A process's name as the recorder keeps it: ready to stand between the quotes of a note.
 */
export const escaped = (name) => asciiJson(name).slice(1, -1);

/**
 * Takes this program's name from the runner, and on Linux tells Frida that the agent stays.
 * @param {Settings["process"]} process
 */
export function identify({ name, token, first, is_target, folder }) {
  if (escaped(name).length > LONGEST_NAME) throw new Error("too many programs have started one another");
  identity.add(TOKEN).writeU64(uint64(token));
  identity.add(FIRST).writeU32(Number(first));
  identity.add(NAME).writeUtf8String(escaped(name));
  target = is_target;
  ownFolder = folder;
  if (Process.platform === "linux") {
    sockets = findSockets();
    declareResident(sockets);
  }
}

/**
 * Prepares on Linux for the programs that this one may start. The recorder must have been compiled.
 * @param {Settings["process"]} process
 */
export function prepareForChildren({ hooks_execve }) {
  if (Process.platform !== "linux") return;
  closeInForks(sockets);
  if (!hooks_execve) retryInterruptedExec();
}

/** @returns {string} The name of this process, which changes in a forked child. */
export const processName = () => JSON.parse(`"${identity.add(NAME).readCString()}"`);

/** @returns {boolean} Whether this is the program that the probe's addresses describe, and not, say, its launcher. */
export const isTarget = () => target;

/** @returns {string} A folder of the runner's in which the agent may keep a file. */
export const agentFolder = () => ownFolder;
