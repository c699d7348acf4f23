/**
 * @param {Walk} settings
 * @param {NativePointer} start
 * @returns {ArrayBuffer}
 */
export function walk(settings, start) {
  throw new Error("not written");
}
