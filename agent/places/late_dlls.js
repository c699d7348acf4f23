// Follows the DLLs that a Windows program loads and unloads while it runs.
//
// Frida reports only the DLL that was asked for, and only after its `DllMain`. The loader's own notifications tell of
// each dependency too, and come before any of the DLL's code has run.
import { isDetourLibrary } from "../hooking/detours.js";
import { symbol } from "../hooking/native.js";
import { allocate, keepAlive } from "../memory.js";
import { exact } from "../x87.js";
import { listedModuleAt } from "./modules.js";
import { codeSections, ExportTable } from "./pe.js";

const WORD = Process.pointerSize;
const LOADED = 1;

/**
 * Frida makes a `Module` only by loading the DLL again, which must not be done in the middle of its loading.
 * @param {NativePointer} notice An `LDR_DLL_LOADED_NOTIFICATION_DATA`.
 * @returns {Module} As much of one as finding a place needs. Its only symbols are its exports.
 */
function describedBy(notice) {
  const text = notice.add(WORD).readPointer();
  const path = text.add(WORD).readPointer().readUtf16String(text.readU16() / 2) ?? "";
  const base = notice.add(3 * WORD).readPointer();
  const exported = new ExportTable(base);
  const module = {
    name: path.slice(path.lastIndexOf("\\") + 1),
    path,
    base,
    size: notice.add(4 * WORD).readU32(),
    findExportByName: (/** @type {string} */ name) => exported.find(name),
    enumerateExports: () => exported.list(),
    findSymbolByName: () => null,
    enumerateSymbols: () => [],
    enumerateRanges: () => codeSections(base),
  };
  return /** @type {Module} */ (/** @type {unknown} */ (module));
}

/** @param {{onAdded: (module: Module) => void, onRemoved: (module: Module) => void}} observer */
export function observeDlls({ onAdded, onRemoved }) {
  /** @type {(reason: number, notice: NativePointer) => void} */
  const notified = (reason, notice) => {
    const listed = listedModuleAt(notice.add(3 * WORD).readPointer());
    if (reason === LOADED && !listed) onAdded(describedBy(notice));
    if (reason !== LOADED && listed) onRemoved(listed);
  };
  const callback = new NativeCallback(exact(notified), "void", ["uint", "pointer"]);
  keepAlive(callback);
  const ntdll = Process.getModuleByName("ntdll.dll");
  // This is the `DllObserver` of windows.c.
  const observer = allocate(2 * WORD).writePointer(ntdll.getExportByName("RtlDllShutdownInProgress"));
  observer.add(WORD).writePointer(callback);
  const abi = Process.arch === "ia32" ? "stdcall" : "default";
  const register = new NativeFunction(ntdll.getExportByName("LdrRegisterDllNotification"), "int", ["uint", "pointer", "pointer", "pointer"], abi);

  // A program that was running when it was hooked may have loaded more since its modules were listed.
  for (const module of Process.enumerateModules()) {
    if (!listedModuleAt(module.base) && !isDetourLibrary(module)) onAdded(module);
  }
  const status = register(0, symbol("dll_notification").readPointer(), observer, allocate(WORD));
  if (status !== 0) throw new Error("the loader will not tell of the DLLs that the program loads");
}
