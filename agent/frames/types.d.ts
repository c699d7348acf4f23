/** The stack frame of a function that is making a call. The offsets count from the register that `base` names. */
interface Frame {
  base: "stack pointer" | "frame pointer";
  /** Where the stack pointer will be once the function has returned. */
  end: number;
  returnAddress: number;
  /** Where the caller's frame pointer is saved, or null if it is still in its register. */
  framePointer: number | null;
}
