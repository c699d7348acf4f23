// Linux's system calls as bare functions, which no hook on the C library sees. One that fails returns minus errno.

/** @type {Record<string, (number: number) => number[]>} The code of a call with up to three arguments. */
const CODE = {
  ia32: (number) => [
    ...[0x53, 0x8b, 0x5c, 0x24, 0x08, 0x8b, 0x4c, 0x24, 0x0c, 0x8b, 0x54, 0x24, 0x10], // Load ebx, ecx and edx.
    ...[0xb8, number, 0, 0, 0, 0xcd, 0x80, 0x5b, 0xc3],
  ],
  x64: (number) => [0xb8, number, 0, 0, 0, 0x0f, 0x05, 0xc3],
  arm64: (number) => [
    ...[((number << 5) & 0xff) | 8, number >> 3, 0x80, 0xd2], // mov x8, number
    ...[0x01, 0x00, 0x00, 0xd4, 0xc0, 0x03, 0x5f, 0xd6],
  ],
};

/** @type {Record<"close" | "execve", Record<string, number>>} */
const NUMBERS = { close: { ia32: 6, x64: 3, arm64: 57 }, execve: { ia32: 11, x64: 59, arm64: 221 } };

/**
 * @param {keyof typeof NUMBERS} name
 * @returns {NativePointer} A function, which lasts for as long as this pointer is held.
 */
export function systemCall(name) {
  const page = Memory.alloc(Process.pageSize);
  const code = CODE[Process.arch](NUMBERS[name][Process.arch]);
  Memory.patchCode(page, code.length, (writable) => writable.writeByteArray(code));
  Memory.protect(page, Process.pageSize, "r-x");
  return page;
}
