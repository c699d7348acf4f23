// Reads the tables of a Windows module where it lies in memory. Nothing here calls the loader.
import { slotsHolding } from "../memory.js";

/** @typedef {import("../hooking/functions.js").Span} Span */

const [EXPORTS, IMPORTS, IMPORT_SLOTS] = [0, 1, 12];

/** @type {(base: NativePointer) => NativePointer} */
const headerOf = (base) => base.add(base.add(0x3c).readU32());

/**
 * @param {NativePointer} base
 * @param {number} number
 * @returns {Span | null} One of the module's tables, if it has it.
 */
function table(base, number) {
  const directories = headerOf(base).add(Process.pointerSize === 4 ? 120 : 136);
  if (number >= directories.sub(4).readU32()) return null;
  const [offset, size] = [0, 4].map((field) => directories.add(8 * number + field).readU32());
  return offset === 0 ? null : { start: base.add(offset), end: base.add(offset).add(size) };
}

/** The functions and variables that a module exports by name. They are sorted by it. */
export class ExportTable {
  /** @param {NativePointer} base */
  constructor(base) {
    this.base = base;
    this.span = table(base, EXPORTS);
    const field = (/** @type {number} */ offset) => this.span?.start.add(offset).readU32() ?? 0;
    this.count = field(24);
    this.addresses = base.add(field(28));
    this.names = base.add(field(32));
    this.ordinals = base.add(field(36));
  }

  /**
   * @param {number} index
   * @returns {string}
   */
  nameAt(index) {
    return this.base.add(this.names.add(4 * index).readU32()).readCString() ?? "";
  }

  /**
   * @param {number} index
   * @returns {NativePointer | null} Null if the entry only names an export of another module.
   */
  addressAt(index) {
    const ordinal = this.ordinals.add(2 * index).readU16();
    const address = this.base.add(this.addresses.add(4 * ordinal).readU32());
    const isForwarded = this.span && address.compare(this.span.start) >= 0 && address.compare(this.span.end) < 0;
    return isForwarded ? null : address;
  }

  /**
   * @param {string} name
   * @returns {NativePointer | null}
   */
  find(name) {
    let [low, high] = [0, this.count];
    while (low < high) {
      const middle = (low + high) >> 1;
      const found = this.nameAt(middle);
      if (found === name) return this.addressAt(middle);
      if (found < name) low = middle + 1;
      else high = middle;
    }
    return null;
  }

  /** @returns {{name: string, address: NativePointer}[]} */
  list() {
    const found = [];
    for (let index = 0; index < this.count; index++) {
      const address = this.addressAt(index);
      if (address) found.push({ name: this.nameAt(index), address });
    }
    return found;
  }
}

/**
 * @param {Module} module
 * @returns {Map<string, NativePointer>} For each name that it imports, the slot in which the loader has put the address.
 */
export function importSlots({ base }) {
  const [DESCRIPTOR_SIZE, HINT_SIZE, WORD] = [20, 2, Process.pointerSize];
  const slots = new Map();
  let descriptor = table(base, IMPORTS)?.start;
  for (; descriptor && descriptor.add(12).readU32() !== 0; descriptor = descriptor.add(DESCRIPTOR_SIZE)) {
    const [names, first] = [descriptor.readU32(), descriptor.add(16).readU32()];
    // Some linkers and packers keep no list of names besides the slots, which the loader has overwritten.
    if (names === 0 || names === first) continue;
    for (let offset = 0; !base.add(names + offset).readPointer().isNull(); offset += WORD) {
      const entry = base.add(names + offset);
      const isByOrdinal = entry.add(WORD - 1).readS8() < 0;
      if (!isByOrdinal) slots.set(base.add(entry.readU32() + HINT_SIZE).readCString(), base.add(first + offset));
    }
  }
  return slots;
}

/**
 * @param {Module} module
 * @param {NativePointer} address
 * @returns {NativePointer[]} The slots of the module's imports that hold the address, under whatever name.
 */
export function importSlotsHolding({ base }, address) {
  const slots = table(base, IMPORT_SLOTS);
  return slots ? slotsHolding(slots, address) : [];
}

/**
 * @param {NativePointer} base
 * @returns {MemoryRange[]} The module's sections of code.
 */
export function codeSections(base) {
  const [SECTION_SIZE, EXECUTABLE] = [40, 0x20000000];
  const header = headerOf(base);
  const first = header.add(24 + header.add(20).readU16());
  const sections = Array.from({ length: header.add(6).readU16() }, (_, index) => first.add(SECTION_SIZE * index));
  return sections
    .filter((section) => section.add(36).readU32() & EXECUTABLE)
    .map((section) => ({ base: base.add(section.add(12).readU32()), size: section.add(8).readU32() || section.add(16).readU32() }));
}
