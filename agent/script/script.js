// Runs the user's own Frida script, and gives it the `twinrun` of twinrun.d.ts.
import { symbol } from "../hooking/native.js";
import { note } from "../recorder/recorder.js";
import { shareInterceptor } from "./interceptor.js";
import { layOut } from "./values.js";

/** @type {ExceptionHandlerCallback | null} */
let exceptionHandler = null;

/**
 * @param {ExceptionDetails} exception
 * @returns {boolean} Whether the script has handled it.
 */
export const scriptHandles = (exception) => Boolean(exceptionHandler?.(exception));

/** @param {ExceptionHandlerCallback} handler */
function setExceptionHandler(handler) {
  exceptionHandler = handler;
}

/**
 * @param {Hook[]} hooks
 * @returns {typeof twinrun.record}
 */
function recorderOf(hooks) {
  const declared = new Map(hooks.filter((hook) => hook.from_script).map((hook) => [hook.name, hook]));
  const recordEvent = new NativeFunction(symbol("record_script_event"), "void", ["uint", "pointer", "pointer", "uint"]);
  return (name, values = {}, caller = NULL) => {
    const hook = declared.get(name);
    if (!hook) throw new Error(`the probe has no hook ${name} with \`from_script\``);
    const laidOut = layOut(hook, values);
    recordEvent(hook.entry.ring, caller, laidOut.fields, hook.entry.fields.length);
  };
}

/**
 * @param {string} file
 * @param {any} error Whatever was thrown.
 * @returns {string} The error, after its file and the innermost of that file's lines that it came through.
 */
function located(file, error) {
  const unparsed = /^could not parse '.*' line (\d+): (.*)/s.exec(error?.message ?? "");
  if (unparsed) return `${file}:${unparsed[1]}: ${unparsed[2]}`;
  const [, afterFile = ""] = `${error?.stack}`.split(`(${file}:`);
  const line = parseInt(afterFile, 10);
  return Number.isNaN(line) ? `${file}: ${error}` : `${file}:${line}: ${error}`;
}

/**
 * Frida's messages are lost when a program exits or forks, so errors and printed lines go into the capture's notes.
 * @param {string} file
 */
function noteErrorsAndPrints(file) {
  let hasFailed = false;
  /** @type {any} */ (globalThis)._setUnhandledExceptionCallback((/** @type {unknown} */ error) => {
    if (!hasFailed) note({ note: "script_failed", error: located(file, error) });
    hasFailed = true;
  });
  const print = (/** @type {unknown[]} */ ...values) => note({ note: "printed", text: values.map(String).join(" ") });
  Object.assign(/** @type {any} */ (globalThis).console, { log: print, info: print, debug: print, warn: print, error: print });
}

/**
 * @param {NonNullable<Settings["script"]>} script
 * @param {Hook[]} hooks
 * @returns {string | null} The error that it stopped with, if any.
 */
export function runScript({ name, source }, hooks) {
  Object.assign(globalThis, { twinrun: { record: recorderOf(hooks) } });
  // Frida has room for one handler, and the agent needs it.
  Object.defineProperty(Process, "setExceptionHandler", {
    value: setExceptionHandler,
  });
  shareInterceptor();
  noteErrorsAndPrints(name);
  note({ note: "script_ran" });
  try {
    Script.evaluate(name, source);
  } catch (error) {
    return located(name, error);
  }
  Interceptor.flush();
  return null;
}
