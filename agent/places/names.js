// Works out what a symbol is called in C++ source code, and whether a place's name or wildcard means it.
import { demangleItanium } from "./itanium.js";
import { system } from "../memory.js";

/** @typedef {{name: string, parameters: string | null}} Name Such as `Dice::roll` and `(int) const`. */

/** Stands for a wildcard, since a `*` may also be a pointer or an operator. */
const ANYTHING = "\0";
/** Words of a name that its mangled form need not have in it. */
const ABBREVIATED = /^(std|allocator|(basic_)?(string|i?o?stream)|anonymous|namespace|abi|const|lambda)$/;
/** An operator's name, up to its template arguments or its parameters. */
const OPERATOR = /\boperator\b\s*(\(\)|\[\]|<=>|<<?=?|>>?=?|->\*?|[-+*/%^&|~!=,]+|[^(<]*)( (?=<))?/g;

/** @type {(symbol: string) => boolean} */
const isMangled = (symbol) => /^(_?_Z|\?)/.test(symbol);

/** @type {((...values: any[]) => number) | undefined} */
let undecorate;

/**
 * Loads Windows' own library for demangling, unless that has been done.
 * @returns {(...values: any[]) => number} Its `UnDecorateSymbolName`.
 */
export function loadDemangler() {
  if (!undecorate) {
    const library = system("LoadLibraryA", "pointer", ["pointer"])(Memory.allocUtf8String("dbghelp.dll"));
    const address = system("GetProcAddress", "pointer", ["pointer", "pointer"])(library, Memory.allocUtf8String("UnDecorateSymbolName"));
    const abi = Process.arch === "ia32" ? "stdcall" : "default";
    undecorate = new NativeFunction(address, "uint", ["pointer", "pointer", "uint", "uint"], abi);
  }
  return undecorate;
}

/**
 * Demangles a name of Visual C++.
 * @param {string} symbol
 * @returns {Name | null}
 */
function demangleVisual(symbol) {
  // These flags leave out keywords, the result, the calling convention, access, `static` and `virtual`.
  const [BRIEF, LONGEST] = [0x2 | 0x4 | 0x10 | 0x80 | 0x200, 8192];
  const text = Memory.alloc(LONGEST);
  if (loadDemangler()(Memory.allocUtf8String(symbol), text, LONGEST, BRIEF) === 0) return null;
  return split(text.readCString() ?? symbol);
}

/**
 * @param {string} symbol
 * @returns {Name} The symbol as it is, if it is not mangled or cannot be read.
 */
export function demangle(symbol) {
  let found = null;
  if (isMangled(symbol) && !symbol.startsWith("?")) found = demangleItanium(symbol);
  if (symbol.startsWith("?") && Process.platform === "windows") found = demangleVisual(symbol);
  return found ?? { name: symbol, parameters: null };
}

/**
 * @param {string} text
 * @returns {string} The same, with `_` for each letter that is inside brackets or belongs to an operator's name.
 */
function outline(text) {
  let depth = 0;
  const plain = text.replace(OPERATOR, (operator) => "_".repeat(operator.length));
  return plain.replace(/[^]/g, (letter) => {
    if (")>}'".includes(letter)) depth--;
    const shown = depth > 0 ? "_" : letter;
    if ("(<{`".includes(letter)) depth++;
    return shown;
  });
}

/**
 * Splits a declaration into the name and the parameters, and drops the result's type.
 * @param {string} text A name, with as much of its declaration around it as the writer liked.
 * @returns {Name}
 */
function split(text) {
  const shape = outline(text);
  const end = /\s*\(_*\)[\w\s&]*$/.exec(shape)?.index ?? text.length;
  // A lambda in a method has that method's `const` in its name.
  const start = shape.slice(0, end).replaceAll(" const::", "_const::").lastIndexOf(" ") + 1;
  return { name: text.slice(start, end), parameters: text.slice(end).trim() || null };
}

/**
 * Respells a name or a list of parameters, so that two can be compared as text.
 * @param {string} text
 * @returns {string} One spelling for all that compilers and people write differently.
 */
function canonical(text) {
  const SPACE_AT_PUNCTUATION = / ?([^\w ]) ?/g;
  return (
    text
      // These are words that only one compiler writes.
      .replace(/\[abi:\w+\]|\b(class|struct|enum|union|__ptr64|__cdecl|noexcept)\b|\b__(cxx11|1)::/g, "")
      .replace(/`anonymous namespace'/g, "(anonymous namespace)")
      .replace(/\b__int64\b/g, "long long")
      .replace(/\bunsigned\b(?!\s+(char|short|int|long|__int128)\b)/g, "unsigned int")
      .replace(/\s+/g, " ")
      .replace(SPACE_AT_PUNCTUATION, "$1")
      // Strings and streams get their everyday names.
      .replace(/basic_(string|i?o?stream)<char,std::char_traits<char>(,std::allocator<char>)?>/g, "$1 ")
      // `const T` becomes `T const`.
      .replace(/([(,<])const ([\w: ]+(?:<(?:[^<>]|<[^<>]*>)*>[\w:]*)?)/g, "$1$2 const")
      .replace(SPACE_AT_PUNCTUATION, "$1")
      .replace(/\(void\)/g, "()")
      .replace(/^::/, "")
      .trim()
  );
}

/**
 * @param {string} name
 * @returns {string}
 */
function withoutTemplateArguments(name) {
  const shape = outline(name);
  let kept = "";
  let from = 0;
  for (const found of shape.matchAll(/<_*>/g)) {
    kept += name.slice(from, found.index);
    from = found.index + found[0].length;
  }
  return kept + name.slice(from);
}

/** A place's name, as a test of symbols. */
export class Wanted {
  /** @param {string[]} pieces What is written around the wildcards: one piece if there are none. */
  constructor(pieces) {
    const written = pieces.join(ANYTHING);
    this.isMangled = isMangled(written);
    const { name, parameters } = this.isMangled ? { name: written, parameters: null } : split(written);
    this.parameters = parameters && canonical(parameters);
    const wanted = canonical(name);
    const plain = withoutTemplateArguments(wanted);
    this.hasTemplateArguments = plain !== wanted;
    const escaped = wanted.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
    this.pattern = new RegExp(`^${escaped.split(ANYTHING).join(".*")}$`);
    const words = plain.replace(/\boperator\b.*|\(.*\)/g, "").match(/[A-Za-z_]\w*/g) ?? [];
    /** Words that a symbol must have in it, mangled or not. */
    this.words = words.filter((word) => !ABBREVIATED.test(word));
  }

  /**
   * @param {string} symbol
   * @returns {boolean} False for most symbols that do not match, and much quicker than demangling them.
   */
  mayMatch(symbol) {
    return this.words.every((word) => symbol.includes(word));
  }

  /**
   * Returns whether the place means this symbol. Parameters with no `const` after them match a method that has one too.
   * @param {string} symbol
   * @param {Name} demangled
   * @returns {boolean}
   */
  matches(symbol, { name, parameters }) {
    if (this.isMangled) return this.pattern.test(symbol);
    if (isMangled(name)) return false;
    const spelling = canonical(name);
    if (!this.pattern.test(this.hasTemplateArguments ? spelling : withoutTemplateArguments(spelling))) return false;
    if (this.parameters === null) return true;
    const whole = canonical(parameters ?? "");
    return this.parameters === whole || this.parameters === whole.replace(/[^)]*$/, "");
  }

  /**
   * @param {Name} demangled One that matches.
   * @returns {boolean} Whether the place spells out its parameters and all that follows them.
   */
  isExactly({ parameters }) {
    return this.parameters === canonical(parameters ?? "");
  }
}
