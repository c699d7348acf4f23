// Checks the values that the user's script gives for an event, and lays them out as the `ScriptField` of script.c.

const FIELD_SIZE = 16;

/**
 * A pointer stands for a register, so it is cut to the field's width as in any hook. Other numbers must fit.
 * @param {Field} field
 * @param {unknown} value
 * @returns {bigint | null} The bits of a whole number, or null if the field cannot have this value.
 */
function wholeBits({ type, size }, value) {
  const width = 8 * (size || Process.pointerSize);
  if (value instanceof NativePointer) return BigInt.asUintN(width, BigInt(`${value}`));
  const isWhole = Number.isSafeInteger(value) || typeof value === "bigint" || value instanceof Int64 || value instanceof UInt64;
  if (!isWhole) return null;
  const number = BigInt(`${value}`);
  const stored = type.startsWith("i") ? BigInt.asIntN(width, number) : BigInt.asUintN(width, number);
  return stored === number ? BigInt.asUintN(width, number) : null;
}

/**
 * @param {Field} field
 * @param {unknown} value
 * @param {NativePointer} slot
 * @returns {boolean} Whether the field can have this value.
 */
function writeNumber(field, value, slot) {
  if (field.type === "bool") {
    if (typeof value !== "boolean") return false;
    slot.writeU8(Number(value));
  } else if (field.type.startsWith("f")) {
    if (typeof value !== "number") return false;
    if (field.size === 4) slot.writeFloat(value);
    else slot.writeDouble(value);
  } else {
    const bits = wholeBits(field, value);
    if (bits === null) return false;
    slot.writeU64(uint64(`${bits}`));
  }
  return true;
}

/**
 * @param {Field} field
 * @param {unknown} value
 * @returns {{memory: NativePointer, length: number} | null} A copy of text or bytes, or null if the value is neither.
 */
function copyOf(field, value) {
  if (field.kind === "string") {
    if (typeof value !== "string" || value.includes("\0")) return null;
    return { memory: Memory.allocUtf8String(value), length: encodeURIComponent(value).replace(/%../g, "_").length };
  }
  if (ArrayBuffer.isView(value)) return copyOf(field, value.buffer.slice(value.byteOffset, value.byteOffset + value.byteLength));
  if (!(value instanceof ArrayBuffer)) return null;
  const memory = Memory.alloc(value.byteLength + 1);
  memory.writeByteArray(value);
  return { memory, length: value.byteLength };
}

/**
 * Throws unless the values are exactly those that the probe declares.
 * @param {Hook} hook
 * @param {Record<string, unknown>} values
 * @returns {{fields: NativePointer, copies: NativePointer[]}} `fields` points into the `copies`, so hold on to both.
 */
export function layOut(hook, values) {
  const declared = hook.entry.fields;
  const unknown = Object.keys(values).find((key) => !declared.some(({ name }) => name === key));
  if (unknown) throw new Error(`the probe gives ${hook.name} no field ${unknown}`);
  const fields = Memory.alloc(FIELD_SIZE * declared.length + 1);
  const copies = [];
  for (const [column, field] of declared.entries()) {
    const [slot, value] = [fields.add(FIELD_SIZE * column), values[field.name]];
    if (field.kind === "value") {
      if (!writeNumber(field, value, slot)) throw new Error(`${hook.name}.${field.name} has the type ${field.type}, and cannot be ${value}`);
      continue;
    }
    const copy = copyOf(field, value);
    if (!copy) throw new Error(`${hook.name}.${field.name} has the type ${field.kind}, and cannot be ${value}`);
    if (copy.length > field.size) throw new Error(`${hook.name}.${field.name} holds at most ${field.size} bytes`);
    copies.push(copy.memory);
    slot.writePointer(copy.memory);
    slot.add(8).writeU32(/** @type {number} */ (field.ring));
    slot.add(12).writeU32(copy.length);
  }
  return { fields, copies };
}
