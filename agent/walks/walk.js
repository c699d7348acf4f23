// Follows Visual C++'s containers and records their elements as bytes. captures/walks.py gives them their types.

import { NOTHING, POINTER, read, word } from "./walk_memory.js";

// Work is bounded by counts, never by the clock, so that twins are cut short at the same place.
const MAX_READS = 50_000;
const MAX_BYTES = 1 << 20;
const MAX_PIECE = 1 << 16;
const MAX_GUESSES = 4;
const MAX_VECTOR = 1 << 24;
/** How many elements are read from a vector that cannot be real. */
const SAMPLE = 8;
const LOWEST_ADDRESS = 0x10000;
/** The bytes inside a string that hold a short text, or else a pointer to a long one. */
const BUFFER = 16;
/** The size of each container's core: the pointers and counts that lie in the object that owns it. */
const CORE = { vector: 3 * POINTER, list: 2 * POINTER, string: BUFFER + 2 * POINTER, object: 0 };
const HEX = Array.from({ length: 256 }, (_, byte) => byte.toString(16).padStart(2, "0"));

/** @typedef {{address: number, bytes: Uint8Array}} Piece The bytes of one element, or of several whose size is unknown. */
/** @typedef {{pieces: Piece[], gap?: Walked["gap"]}} Contents What was read of a container, and why not more. */

/** @type {Contents} */
const UNREADABLE = { pieces: [], gap: "unreadable" };

/** @type {(pieces: Piece[], whole: boolean) => Contents} */
const contents = (pieces, whole) => (whole ? { pieces } : { pieces, gap: "cut short" });

/** @type {(address: number) => boolean} */
const plausible = (address) => address >= LOWEST_ADDRESS && address % 4 === 0;

/** @type {[ContainerKind, (bytes: Uint8Array, at: number) => boolean][]} What a core that points to memory looks like. */
const LOOKS = [
  [
    "string",
    (bytes, at) => {
      const [length, capacity] = [word(bytes, at + BUFFER), word(bytes, at + BUFFER + POINTER)];
      const stored = capacity === BUFFER - 1 || (capacity >= BUFFER && word(bytes, at) >= LOWEST_ADDRESS);
      // A larger capacity is more likely a pointer, which on 32 bits can be a small number.
      return stored && length <= capacity && capacity < LOWEST_ADDRESS;
    },
  ],
  [
    "vector",
    (bytes, at) => {
      const [first, last, end] = [word(bytes, at), word(bytes, at + POINTER), word(bytes, at + 2 * POINTER)];
      // An empty one is kept too. Only here can it be told from garbage, by whether its memory exists.
      return plausible(first) && first <= last && last <= end && end - first <= MAX_VECTOR;
    },
  ],
  ["list", (bytes, at) => plausible(word(bytes, at)) && word(bytes, at + POINTER) < 2 ** 20],
];

/** One walk. `reads` and `bytes` are what it may still spend. */
class Walker {
  /** @param {Walk} settings */
  constructor(settings) {
    this.settings = settings;
    this.reads = MAX_READS;
    this.bytes = MAX_BYTES;
    /** @type {(() => void)[]} Guesses come last, and level by level, so that garbage cannot use up what is real. */
    this.searches = [];
  }

  get spent() {
    return this.reads <= 0 || this.bytes <= 0;
  }

  /** @type {(address: number, size: number) => Uint8Array} */
  read(address, size) {
    const bytes = read(address, size);
    this.reads -= 1;
    this.bytes -= bytes.length;
    return bytes;
  }

  /**
   * Returns how many bytes to keep of each element.
   * @type {(shape: Shape) => number}
   */
  window(shape) {
    const window = shape.window ?? 4 * this.settings.words;
    return Math.min(window, shape.size ?? window);
  }

  /**
   * Reads one element. Its window may reach past an element of unknown size, and so past the end of its memory.
   * @type {(shape: Shape, address: number) => Contents}
   */
  object(shape, address) {
    const bytes = this.read(address, this.window(shape));
    if (bytes.length === 0) return UNREADABLE;
    return contents([{ address, bytes }], bytes.length === this.window(shape) || !(shape.size ?? shape.window));
  }

  /**
   * Reads the elements between a vector's first two pointers.
   * @type {(shape: Shape, core: Uint8Array) => Contents}
   */
  vector(shape, core) {
    const [first, last, end] = [word(core, 0), word(core, POINTER), word(core, 2 * POINTER)];
    if (!(first <= last && last <= end)) return UNREADABLE;
    if (end === 0) return { pieces: [] };
    if (first === last) return this.read(first, 1).length > 0 ? { pieces: [] } : UNREADABLE;
    // Garbage often starts in readable memory, and is not worth more than a sample.
    const absurd = end - first > MAX_VECTOR || this.read(last - 1, 1).length === 0;
    const limit = Math.min(this.settings.limit, absurd ? SAMPLE : this.settings.limit);
    if (shape.size === null) {
      const bytes = this.read(first, Math.min(last - first, absurd ? 4 * SAMPLE : MAX_PIECE));
      return bytes.length > 0 ? contents([{ address: first, bytes }], bytes.length === last - first) : UNREADABLE;
    }
    const pieces = [];
    let address = first;
    for (; address + shape.size <= last && pieces.length < limit && !this.spent; address += shape.size) {
      const element = this.object(shape, address);
      if (element.gap) return pieces.length > 0 ? contents(pieces, false) : UNREADABLE;
      pieces.push(...element.pieces);
    }
    return contents(pieces, address === last);
  }

  /**
   * Reads a doubly linked list, from its sentinel node round to that node again.
   * @type {(shape: Shape, core: Uint8Array) => Contents}
   */
  list(shape, core) {
    const [head, count] = [word(core, 0), word(core, POINTER)];
    const sentinel = this.read(head, 2 * POINTER);
    if (sentinel.length < 2 * POINTER) return UNREADABLE;
    const pieces = [];
    let [previous, node] = [head, word(sentinel, 0)];
    while (node !== head && pieces.length < this.settings.limit && !this.spent) {
      // A node has one predecessor, so this also ends a cycle that avoids the sentinel.
      const links = this.read(node, 2 * POINTER);
      const element = word(links, POINTER) === previous ? this.object(shape, node + 2 * POINTER) : UNREADABLE;
      if (element.gap) return pieces.length > 0 ? contents(pieces, false) : UNREADABLE;
      pieces.push(...element.pieces);
      [previous, node] = [node, word(links, 0)];
    }
    return contents(pieces, node === head && word(sentinel, POINTER) === previous && pieces.length === count);
  }

  /**
   * Reads a string's text, from the core itself if it is short.
   * @type {(shape: Shape, core: Uint8Array) => Contents}
   */
  string(_, core) {
    const [length, capacity] = [word(core, BUFFER), word(core, BUFFER + POINTER)];
    if (!(length <= capacity && capacity >= BUFFER - 1)) return UNREADABLE;
    const text = capacity < BUFFER ? core : this.read(word(core, 0), Math.min(length + 1, MAX_PIECE));
    if (text.length === 0 || (text.length > length && text[length] !== 0)) return UNREADABLE;
    return contents([{ address: 0, bytes: text.subarray(0, length) }], text.length > length);
  }

  /**
   * Reads the container or the object at an address.
   * @type {(shape: Shape, address: number) => Contents}
   */
  open(shape, address) {
    if (this.spent) return contents([], false);
    if (shape.kind === "object") return this.object(shape, address);
    const core = this.read(address, CORE[shape.kind]);
    return core.length < CORE[shape.kind] ? UNREADABLE : this[shape.kind](shape, core);
  }

  /**
   * Turns what was read into a node of the result, and goes on into each element's members.
   * @param {Shape & {name?: string}} shape
   * @param {number} at
   * @param {Contents} found
   * @param {number} guesses How many containers around this one were recognised by their shape.
   * @returns {Walked}
   */
  record(shape, at, { pieces, gap }, guesses) {
    /** @type {Walked} */
    const node = { kind: shape.kind, name: shape.name, at, size: shape.size, gap, elements: [] };
    for (const { address, bytes } of pieces) {
      if (this.spent && shape.members.length > 0) return { ...node, gap: "cut short" };
      const element = { bytes: Array.from(bytes, (byte) => HEX[byte]).join(""), members: this.declared(shape, address, bytes) };
      node.elements.push(element);
      if (this.settings.deep && shape.kind !== "string" && shape.members.length === 0) {
        this.searches.push(() => {
          element.members = this.recognise(bytes, guesses + 1);
          if (this.spent) node.gap = "cut short";
        });
      }
    }
    return node;
  }

  /**
   * Follows the members that the probe declares for an element.
   * @type {(shape: Shape, address: number, bytes: Uint8Array) => Walked[]}
   */
  declared(shape, address, bytes) {
    const used = shape.used_at === null || bytes.subarray(shape.used_at, shape.used_at + 4).some(Boolean);
    const follow = used && (this.settings.deep || shape.window !== null);
    return shape.members.map((member) => {
      const at = member.at + member.before * POINTER;
      if (follow) return this.record(member, at, this.open(member, address + at), 0);
      this.reads -= 1; // It costs no read, but the size of the result must stay bounded too.
      return this.record(member, at, { pieces: [], gap: "not followed" }, 0);
    });
  }

  /**
   * Finds what looks like containers in an element's bytes. Those that overlap are all kept, for a layout to choose.
   * @type {(bytes: Uint8Array, guesses: number) => Walked[]}
   */
  recognise(bytes, guesses) {
    const found = [];
    for (let at = 0; at < bytes.length && !this.spent; at += POINTER) {
      for (const [kind, looksLike] of LOOKS) {
        if (kind === "object" || at + CORE[kind] > bytes.length || !looksLike(bytes, at)) continue;
        const shape = { kind, before: 0, size: null, window: null, used_at: null, members: [] };
        const held = this[kind](shape, bytes.subarray(at, at + CORE[kind]));
        const text = kind === "string" ? (held.pieces[0]?.bytes ?? NOTHING) : NOTHING;
        // Any pointer beside a small number looks like a list, so one that does not close must be a long one.
        const unclosed = kind === "list" && held.gap && held.pieces.length < this.settings.limit;
        const empty = kind === "vector" && word(bytes, at) === word(bytes, at + POINTER);
        if (empty) {
          found.push(this.record(shape, at, held, guesses));
          continue;
        }
        if (held.gap === "unreadable" || unclosed || text.includes(0)) continue;
        found.push(this.record(shape, at, guesses > MAX_GUESSES ? contents([], false) : held, guesses));
      }
    }
    return found;
  }
}

/**
 * @param {Walk} settings
 * @param {NativePointer} start
 * @returns {ArrayBuffer} A `Walked`, as JSON.
 */
export function walk(settings, start) {
  const walker = new Walker(settings);
  const at = settings.root.before * POINTER;
  const root = walker.record(settings.root, at, walker.open(settings.root, Number(start) + at), 0);
  for (const search of walker.searches) search();
  const text = JSON.stringify(root);
  const encoded = Memory.allocUtf8String(text);
  return /** @type {ArrayBuffer} */ (encoded.readByteArray(text.length));
}
