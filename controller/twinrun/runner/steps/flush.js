// Has the runtimes in this process write out what they still buffer for standard output and error.
//
// Only those two streams are flushed. Flushing every stream would wait for the lock of standard input, which a
// program holds for as long as it waits for a line.

const WINDOWS_C_LIBRARY = /^(msvcrt|msvcr\d+d?|ucrtbased?)\.dll$/i;
const STANDARD_STREAMS = [1, 2];
const PYTHON = `exec("""
import sys
for stream in sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__:
    try:
        stream.flush()
    except Exception:
        pass
""", {})`;

/**
 * Calls a function that takes pointers, or integers no wider than they are, without setting off any hook.
 * @param {NativePointer} address
 * @param {...NativePointer} values
 * @returns {NativePointer}
 */
function call(address, ...values) {
  const types = /** @type {["pointer"]} */ (values.map(() => "pointer"));
  const native = new NativeFunction(address, "pointer", types, { traps: "none" });
  return Reflect.apply(native, null, values);
}

/**
 * On Linux a program's own exports are found only by a global search, which also gives its copy of a library's data.
 * @param {Module} module
 * @param {string} name
 * @returns {NativePointer | null}
 */
function find(module, name) {
  const global = Process.platform === "linux" ? Module.findGlobalExportByName(name) : null;
  return global ?? module.findExportByName(name);
}

/**
 * @param {Module} module
 * @param {string} name
 * @returns {NativePointer}
 */
function get(module, name) {
  return find(module, name) ?? module.getExportByName(name);
}

/** @param {Module} module */
function flushPython(module) {
  const initialised = find(module, "Py_IsInitialized");
  if (initialised === null || call(initialised).toInt32() === 0) return;
  const lock = call(get(module, "PyGILState_Ensure"));
  call(get(module, "PyRun_SimpleStringFlags"), Memory.allocUtf8String(PYTHON), NULL);
  call(get(module, "PyGILState_Release"), lock);
}

/** @param {Module} module */
function flushPerl(module) {
  const flush = find(module, "Perl_PerlIO_flush");
  const interpreter = find(module, "PL_curinterp")?.readPointer();
  if (flush === null || interpreter === undefined || interpreter.isNull()) return;
  // A Perl that is built with threads passes its interpreter to every function.
  const context = [];
  if (find(module, "PL_thr_key") !== null) {
    call(get(module, "Perl_set_context"), interpreter);
    context.push(interpreter);
  }
  for (const name of ["Perl_PerlIO_stdout", "Perl_PerlIO_stderr"]) {
    call(flush, ...context, call(get(module, name), ...context));
  }
}

/**
 * C++ streams have buffers of their own once the program calls `sync_with_stdio(false)`.
 * @param {Module} module
 */
function flushCxx(module) {
  const kinds = {
    _ZNSo5flushEv: ["_ZSt4cout", "_ZSt4clog"],
    _ZNSt13basic_ostreamIwSt11char_traitsIwEE5flushEv: ["_ZSt5wcout", "_ZSt5wclog"],
  };
  for (const [method, names] of Object.entries(kinds)) {
    const flush = find(module, method);
    if (flush === null) continue;
    for (const name of names) {
      const stream = find(module, name);
      // A stream that was never constructed has no table of methods.
      if (stream === null || stream.readPointer().isNull()) continue;
      const convention = Process.platform === "windows" && Process.arch === "ia32" ? "thiscall" : "default";
      new NativeFunction(flush, "pointer", ["pointer"], { abi: convention, traps: "none" })(stream);
    }
  }
}

/** @param {Module} module */
function flushWindowsC(module) {
  const byNumber = find(module, "__acrt_iob_func");
  const sizeOfFile = Process.pointerSize === 4 ? 32 : 48;
  for (const number of STANDARD_STREAMS) {
    const stream = byNumber ? call(byNumber, ptr(number)) : get(module, "_iob").add(number * sizeOfFile);
    call(get(module, "fflush"), stream);
  }
}

function flushLinuxC() {
  for (const name of ["stdout", "stderr"]) {
    call(Module.getGlobalExportByName("fflush"), Module.getGlobalExportByName(name).readPointer());
  }
}

/** @returns {boolean} Whether the program uses a shared C library. One that is built into it cannot be flushed. */
function flushAll() {
  const modules = Process.enumerateModules();
  // The other runtimes may write through the C library, so it comes last.
  for (const module of modules) {
    const isProgram = module.base.equals(Process.mainModule.base);
    if (isProgram || /^(lib)?python/i.test(module.name)) flushPython(module);
    if (isProgram || /^(lib)?perl/i.test(module.name)) flushPerl(module);
    if (/^libstdc\+\+/.test(module.name)) flushCxx(module);
  }
  if (Process.platform !== "windows") {
    flushLinuxC();
    return true;
  }
  modules.filter((module) => WINDOWS_C_LIBRARY.test(module.name)).forEach(flushWindowsC);
  const libraries = Process.mainModule.enumerateImports().map((imported) => imported.module ?? "");
  return libraries.some((name) => WINDOWS_C_LIBRARY.test(name) || name.startsWith("api-ms-win-crt-"));
}

Object.assign(rpc.exports, { flush: flushAll });
