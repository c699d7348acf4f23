// Reads the shape of a stack frame from `.eh_frame`, the unwinding table of a Linux module.
import { processor } from "../hooking/code.js";
import { elfFunction } from "../hooking/functions.js";

/** DWARF's number for the frame pointer. */
const FRAME_POINTER = { arm64: 29, x64: 6, ia32: 5 }[/** @type {string} */ (Process.arch)] ?? -1;

/**
 * @typedef {object} Rules How to find the caller's registers at one instruction.
 * @property {number | null} register The frame ends at `offset` from this register. Null if that takes an expression.
 * @property {number} offset
 * @property {Map<number, number | null>} saved Each register's offset from the frame's end, or null if it is elsewhere.
 */

/** Reads one record of the table from its start to its end. */
class Reader {
  /** @param {NativePointer} record */
  constructor(record) {
    this.at = record.add(4);
    this.end = this.at.add(record.readU32());
  }

  get isAtEnd() {
    return this.at.compare(this.end) >= 0;
  }

  /** @param {number} count */
  skip(count) {
    this.at = this.at.add(count);
  }

  /** @returns {number} */
  integer(size = 1) {
    let value = 0;
    for (let index = 0; index < size; index++) value += this.at.add(index).readU8() * 256 ** index;
    this.skip(size);
    return value;
  }

  /** @returns {number} A number in LEB128, which has seven bits to a byte. */
  leb(isSigned = false) {
    let [value, scale, byte] = [0, 1, 0x80];
    while (byte & 0x80) {
      byte = this.integer();
      value += (byte & 0x7f) * scale;
      scale *= 128;
    }
    return isSigned && byte & 0x40 ? value - scale : value;
  }

  /** @returns {string} */
  text() {
    const text = this.at.readCString() ?? "";
    this.skip(text.length + 1);
    return text;
  }
}

/** Runs the instructions that describe a function, as far as one of its addresses. */
class Interpreter {
  /**
   * @param {number} codeUnit
   * @param {number} dataUnit
   * @param {number} goal The address's offset in the function.
   */
  constructor(codeUnit, dataUnit, goal) {
    this.codeUnit = codeUnit;
    this.dataUnit = dataUnit;
    this.bytesToGo = goal;
    /** @type {Rules} */
    this.rules = { register: null, offset: 0, saved: new Map() };
    /** @type {Rules["saved"]} As they are at the function's entry. */
    this.initial = new Map();
    /** @type {Rules[]} */
    this.remembered = [];
  }

  /** @param {Reader} reader */
  run(reader) {
    while (!reader.isAtEnd && this.bytesToGo >= 0) {
      const code = reader.integer();
      const operand = code & 0x3f;
      if (code >= 0xc0) this.restore(operand);
      else if (code >= 0x80) this.rules.saved.set(operand, reader.leb() * this.dataUnit);
      else if (code >= 0x40) this.bytesToGo -= operand * this.codeUnit;
      else this.runExtended(code, reader);
    }
  }

  /** @param {number} register */
  restore(register) {
    const initial = this.initial.get(register);
    if (initial === undefined) this.rules.saved.delete(register);
    else this.rules.saved.set(register, initial);
  }

  /**
   * The comments give the names that the instructions have in the standard, after `DW_CFA_`.
   * @param {number} code
   * @param {Reader} reader
   */
  runExtended(code, reader) {
    const { rules, dataUnit } = this;
    switch (code) {
      case 0x00: // nop
      case 0x2d: // AARCH64_negate_ra_state
        break;
      case 0x02: // advance_loc1
      case 0x03: // advance_loc2
      case 0x04: // advance_loc4
        this.bytesToGo -= reader.integer(2 ** (code - 2)) * this.codeUnit;
        break;
      case 0x05: // offset_extended
      case 0x11: // offset_extended_sf
        rules.saved.set(reader.leb(), reader.leb(code === 0x11) * dataUnit);
        break;
      case 0x06: // restore_extended
        this.restore(reader.leb());
        break;
      case 0x07: // undefined
        rules.saved.set(reader.leb(), null);
        break;
      case 0x08: // same_value
        rules.saved.delete(reader.leb());
        break;
      case 0x09: // register
      case 0x14: // val_offset
      case 0x15: // val_offset_sf
        rules.saved.set(reader.leb(), null);
        reader.leb();
        break;
      case 0x0a: // remember_state
        this.remembered.push({ ...rules, saved: new Map(rules.saved) });
        break;
      case 0x0b: // restore_state
        this.rules = /** @type {Rules} */ (this.remembered.pop());
        break;
      case 0x0c: // def_cfa
        [rules.register, rules.offset] = [reader.leb(), reader.leb()];
        break;
      case 0x12: // def_cfa_sf
        [rules.register, rules.offset] = [reader.leb(), reader.leb(true) * dataUnit];
        break;
      case 0x0d: // def_cfa_register
        rules.register = reader.leb();
        break;
      case 0x0e: // def_cfa_offset
        rules.offset = reader.leb();
        break;
      case 0x13: // def_cfa_offset_sf
        rules.offset = reader.leb(true) * dataUnit;
        break;
      case 0x0f: // def_cfa_expression
        rules.register = null;
        reader.skip(reader.leb());
        break;
      case 0x10: // expression
      case 0x16: // val_expression
        rules.saved.set(reader.leb(), null);
        reader.skip(reader.leb());
        break;
      case 0x2e: // GNU_args_size
        reader.leb();
        break;
      default:
        throw new Error(`unknown unwinding instruction ${code}`);
    }
  }
}

/**
 * @param {NativePointer} description A function's record, which refers to one that many functions have in common.
 * @param {number} offset Of an instruction in the function.
 * @returns {Rules | null} Null for the frame of a signal, since no call made that.
 */
function rulesAt(description, offset) {
  const own = new Reader(description);
  const common = new Reader(own.at.sub(own.integer(4)));
  common.skip(5); // Its id and its version.
  const augmentation = common.text();
  if (!augmentation.startsWith("z") || augmentation.includes("S")) return null;
  const interpreter = new Interpreter(common.leb(), common.leb(true), offset);
  common.leb(); // The register of the return address.
  common.skip(common.leb());
  interpreter.run(common);
  interpreter.initial = new Map(interpreter.rules.saved);
  own.skip(8); // The function's start and its length.
  own.skip(own.leb());
  interpreter.run(own);
  return interpreter.rules;
}

/**
 * @param {Module} module
 * @param {NativePointer} address A return address.
 * @returns {Frame | null}
 */
export function dwarfFrame(module, address) {
  // A call that never returns may be a function's last instruction.
  const call = address.sub(1);
  const found = elfFunction(module, call);
  const rules = found && rulesAt(found.description, call.sub(found.start).toUInt32());
  if (!rules || (rules.register !== processor.dwarf.stackPointer && rules.register !== FRAME_POINTER)) return null;
  const [returnAddress, framePointer] = [rules.saved.get(processor.dwarf.returnAddress), rules.saved.get(FRAME_POINTER)];
  if (typeof returnAddress !== "number" || framePointer === null) return null;
  return {
    base: rules.register === FRAME_POINTER ? "frame pointer" : "stack pointer",
    end: rules.offset,
    returnAddress: rules.offset + returnAddress,
    framePointer: framePointer === undefined ? null : rules.offset + framePointer,
  };
}
