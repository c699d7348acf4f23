// What the agent does with Frida's two sockets on Linux, so that exec and exit work as they do without Frida.
import { native, symbol } from "../hooking/native.js";
import { system } from "../memory.js";
import { onFork } from "./forks.js";

const SOCKETS = 2;
const MOST_DESCRIPTORS = 1024;

/** @returns {number[]} The descriptors of the sockets that Frida hides from the program. */
export function findSockets() {
  const found = [];
  for (let descriptor = 3; descriptor < MOST_DESCRIPTORS && found.length < SOCKETS; descriptor++) {
    if (Cloak.hasFileDescriptor(descriptor) && Socket.type(descriptor) !== null) found.push(descriptor);
  }
  return found;
}

/**
 * Returns whether this is the socket of Frida's loader.
 * The loader made its socket in this process, or else connected it to a name. The other came from the runner.
 * @param {number} socket
 * @returns {boolean}
 */
function isTheLoaders(socket) {
  const [SOL_SOCKET, SO_PEERCRED, FAMILY_SIZE] = [1, 17, 2];
  const [answer, size] = [Memory.alloc(128), Memory.alloc(4)];
  const option = system("getsockopt", "int", ["int", "int", "int", "pointer", "pointer"]);
  if (option(socket, SOL_SOCKET, SO_PEERCRED, answer, size.writeU32(12)) !== 0) return false;
  if (answer.readU32() === Process.id) return true;
  const peer = system("getpeername", "int", ["int", "pointer", "pointer"]);
  return peer(socket, answer, size.writeU32(128)) === 0 && size.readU32() > FAMILY_SIZE;
}

/**
 * Tells Frida that its agent stays for good, in the words that its loader uses for an eternal script.
 *
 * Otherwise Frida takes the process's end, or an exec, for the agent's leaving, and traces the process to free the
 * agent's memory. That can crash a new program, and can swallow the exit status of one that is being killed.
 * @param {number[]} sockets
 */
export function declareResident(sockets) {
  const [BYE, RESIDENT] = [3, 1];
  const loaders = sockets.find(isTheLoaders);
  if (loaders === undefined) return;
  const message = Memory.alloc(5).writeByteArray([BYE, RESIDENT, 0, 0, 0]);
  system("write", "int", ["int", "pointer", "size_t"])(loaders, message, 5);
}

/**
 * Has every forked child close these sockets.
 * Frida learns of an exec when its sockets close, and can attach to the new program only then. A forked child that
 * kept them open, as a script's background job would, would hold that up for as long as it lived.
 * @param {number[]} sockets
 */
export function closeInForks([first = 0, second = 0]) {
  native.prepareForks(first, second);
  onFork({ inChild: symbol("close_fridas_sockets") });
}
