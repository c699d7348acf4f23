// What the hooking mechanism needs to know of a processor. arm64.js and x86.js each provide it.

/** One instruction, with what it does to the flow of control. */
interface Step {
  address: NativePointer;
  next: NativePointer;
  /** A `branch` is conditional. Nothing runs after a `jump` or a `stop`. A `filler` does nothing. */
  kind: "plain" | "filler" | "call" | "branch" | "jump" | "stop";
  /** Where a direct call, branch or jump goes. */
  target: NativePointer | null;
}

/** Where a moved branch goes: to an address, or to the label of an instruction that moved with it. */
type Destination = NativePointer | string;

interface Stub {
  /** A C function that takes the saved registers and `argument`. It returns true to go on through a detour. */
  handler: NativePointer;
  argument: NativePointer;
  /** Where to go on otherwise: an address, back to the caller, or to what the handler put in `SPARE_REGISTER`. */
  then: NativePointer | "return" | "spare register";
  /** Whether to save also the registers that the recorder's C leaves alone, because a field names one. */
  allRegisters: boolean;
}

/** The offsets in a detour of the three addresses that its code uses. */
interface DetourSlots {
  caller: number;
  target: number;
  leave: number;
}

/** Bytes that work at any address, once that address has been added to the word at each of `pointers`. */
interface Template {
  bytes: number[];
  pointers: number[];
}

interface Processor<Writer> {
  jumpSize: number;
  /** How far a jump of that size reaches. */
  reach: number;
  /** The smaller patches, for a processor whose instructions can be shorter than a jump. */
  small: { jumpSize: number; reach: number; trap: number } | null;
  /** The numbers that DWARF gives to the stack pointer and the return address. */
  dwarf: { stackPointer: number; returnAddress: number };
  writer(code: NativePointer): Writer;
  decode(address: NativePointer): Step;
  jump(from: NativePointer, to: NativePointer, size: number): number[];
  /** Writes what does the work of `step` at another address. */
  move(writer: Writer, step: Step, destination: Destination | null): void;
  putJump(writer: Writer, to: NativePointer): void;
  putStub(writer: Writer, stub: Stub): void;
  /** The code that starts at the offset `start` of a detour. A hooked function returns to the offset `back`. */
  detour(start: number, slots: DetourSlots): Template & { back: number };
  /** Machine code for what C cannot say. processor.h declares each routine. */
  routines: Record<string, (writer: Writer) => void>;
}
