// The functions of the mechanism's C that its JavaScript calls. They exist once the recorder has been compiled.

/** @type {CModule} */
let compiled;

/** @param {CModule} module */
export function link(module) {
  compiled = module;
}

export const isLinked = () => compiled !== undefined;

/**
 * @param {string} name
 * @returns {NativePointer}
 */
export const symbol = (name) => compiled[name];

/**
 * @param {string} name
 * @param {"void" | "int" | "pointer"} returns
 * @param {("pointer" | "int")[]} takes
 * @returns {(...values: any[]) => any}
 */
function bound(name, returns, takes) {
  /** @type {any} */
  let call;
  return (...values) => {
    call ??= new NativeFunction(symbol(name), returns, /** @type {any} */ (takes));
    return call(...values);
  };
}

export const native = {
  flushCode: bound("flush_code", "void", ["pointer", "int"]),
  findBranches: bound("find_branches", "int", ["pointer", "pointer", "pointer", "pointer", "int", "pointer", "int"]),
  setTrap: bound("set_trap", "int", ["pointer", "pointer"]),
  prepareThreads: bound("prepare_threads", "void", ["pointer", "pointer"]),
  prepareDetours: bound("prepare_detours", "void", ["pointer", "int", "pointer", "pointer", "int"]),
  prepareStacks: bound("prepare_stacks", "void", ["pointer", "pointer", "pointer"]),
  prepareSignals: bound("prepare_signals", "void", ["pointer", "pointer"]),
  prepareSetHandler: bound("prepare_set_handler", "void", ["pointer"]),
  prepareForks: bound("prepare_forks", "void", ["int", "int"]),
  noteFridasThread: bound("note_fridas_thread", "void", ["int"]),
  prepareExec: bound("prepare_exec", "void", ["pointer"]),
  deafenThread: bound("deafen_thread", "void", ["int"]),
  newGate: bound("new_gate", "pointer", ["pointer", "pointer", "pointer", "pointer", "int", "pointer", "pointer"]),
  trueCaller: bound("true_caller", "pointer", ["pointer"]),
};
