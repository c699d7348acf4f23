// controller/twinrun/probe/structures/walks.py writes a Walk, and captures/walks.py reads a Walked.

type ContainerKind = "vector" | "list" | "string" | "object";

interface Shape {
  kind: ContainerKind;
  /** Pointer-sized slots before the container's core. */
  before: number;
  size: number | null;
  window: number | null;
  used_at: number | null;
  members: (Shape & { name: string; at: number })[];
}

interface Walk {
  words: number;
  deep: boolean;
  limit: number;
  root: Shape;
}

interface Walked {
  kind: ContainerKind;
  /** A declared member's name. One that was recognised by its shape has none. */
  name?: string;
  /** Where its core lies in the element that holds it. */
  at: number;
  /** The size of an element, if it was declared. */
  size: number | null;
  gap?: "unreadable" | "cut short" | "not followed";
  elements: { bytes: string; members: Walked[] }[];
}
