// Has the C library call native code of the agent when the process forks.

/**
 * Registers functions for every later fork. It does nothing where the C library has no way to do that.
 * @param {{before?: NativePointer, inChild?: NativePointer}} handlers
 */
export function onFork({ before = NULL, inChild = NULL }) {
  if (Process.platform !== "linux") return;
  const address = Module.findGlobalExportByName("__register_atfork");
  if (!address) return;
  const register = new NativeFunction(address, "int", ["pointer", "pointer", "pointer", "pointer"]);
  register(before, NULL, inChild, NULL);
}
