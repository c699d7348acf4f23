// Demangles the names of GCC and Clang, which follow the Itanium C++ ABI, into what `nm -C` prints.
//
// The C++ runtime has a demangler, but a program need not have loaded that, and it would use the program's heap.
// This one leaves out expressions in templates, virtual tables and thunks. Those keep their mangled names.

/**
 * @typedef {object} Type As C++ spells it around a name: `void (*` and `)(int)`.
 * @property {string} left
 * @property {string} right
 * @property {"function" | "array" | "&" | "&&"} [kind]
 * @property {Type[]} [pack] The types of a parameter pack.
 */

/** @type {Record<string, string>} */
const BUILT_IN = {
  v: "void", w: "wchar_t", b: "bool", c: "char", a: "signed char", h: "unsigned char", s: "short", t: "unsigned short",
  i: "int", j: "unsigned int", l: "long", m: "unsigned long", x: "long long", y: "unsigned long long", n: "__int128",
  o: "unsigned __int128", f: "float", d: "double", e: "long double", g: "__float128", z: "...", Dn: "decltype(nullptr)",
  Di: "char32_t", Ds: "char16_t", Du: "char8_t", Da: "auto", Dc: "decltype(auto)",
};
/** @type {Record<string, string>} */
const OPERATORS = {
  nw: " new", na: " new[]", dl: " delete", da: " delete[]", ps: "+", ng: "-", ad: "&", de: "*", co: "~", pl: "+", mi: "-",
  ml: "*", dv: "/", rm: "%", an: "&", or: "|", eo: "^", aS: "=", pL: "+=", mI: "-=", mL: "*=", dV: "/=", rM: "%=",
  aN: "&=", oR: "|=", eO: "^=", ls: "<<", rs: ">>", lS: "<<=", rS: ">>=", eq: "==", ne: "!=", lt: "<", gt: ">", le: "<=",
  ge: ">=", ss: "<=>", nt: "!", aa: "&&", oo: "||", pp: "++", mm: "--", cm: ",", pm: "->*", pt: "->", cl: "()", ix: "[]",
};
/** @type {Record<string, string>} */
const STANDARD = {
  a: "std::allocator",
  b: "std::basic_string",
  s: "std::basic_string<char, std::char_traits<char>, std::allocator<char> >",
  i: "std::basic_istream<char, std::char_traits<char> >",
  o: "std::basic_ostream<char, std::char_traits<char> >",
  d: "std::basic_iostream<char, std::char_traits<char> >",
};
/** @type {Record<string, string>} What follows a number of each type. */
const SUFFIXES = { int: "", "unsigned int": "u", long: "l", "unsigned long": "ul", "long long": "ll", "unsigned long long": "ull" };

/** @type {(left: string) => Type} Makes a type that has nothing after the name. */
const simple = (left) => ({ left, right: "" });
/** @type {(type: Type) => string} */
const spell = (type) => (type.pack ? spellAll(type.pack) : type.left + type.right);
/** @type {(types: Type[]) => string} */
const spellAll = (types) => types.map(spell).filter(Boolean).join(", ");
/** @type {(type: Type, change: (one: Type) => Type) => Type} Changes a type, or each type of a pack. */
const eachOf = (type, change) => (type.pack ? { ...type, pack: type.pack.map(change) } : change(type));

/**
 * Returns a pointer or a reference to the type. A reference to a reference collapses into one.
 * @param {Type} type
 * @param {string} mark `*`, `&`, `&&`, or a class with `::*` after it.
 * @returns {Type}
 */
function pointerTo(type, mark) {
  const kind = mark === "&" || mark === "&&" ? mark : undefined;
  if (kind && type.kind === "&") return type;
  if (kind && type.kind === "&&") return { ...type, left: type.left.slice(0, -2) + mark, kind };
  if (type.kind === "function" || type.kind === "array") return { left: `${type.left}(${mark}`, right: `)${type.right}`, kind };
  return { left: type.left + (mark.endsWith("::*") ? " " : "") + mark, right: type.right, kind };
}

/**
 * Returns the type with `const` or `volatile` where C++ writes them. A reference takes neither.
 * @param {Type} type
 * @param {string} qualifiers
 * @returns {Type}
 */
function qualified(type, qualifiers) {
  if (type.kind === "function") return { ...type, right: type.right + qualifiers };
  if (type.kind === "&" || type.kind === "&&" || type.left.endsWith(qualifiers)) return type;
  return { ...type, left: type.left.trimEnd() + qualifiers + (type.kind === "array" ? " " : "") };
}

/**
 * @param {string} scope Such as `game::Deck<int>`.
 * @returns {string} The name of its constructor, such as `Deck`.
 */
function className(scope) {
  let plain = scope.replace(/\[abi:\w+\]/g, "");
  while (/<[^<>]*>/.test(plain)) plain = plain.replace(/<[^<>]*>/g, "");
  return plain.split("::").pop() ?? plain;
}

/** Each method reads the part of the ABI's grammar that it is named after, and throws if that is not there. */
class Reader {
  /** @param {string} text */
  constructor(text) {
    this.rest = text;
    /** @type {Type[]} What `S_`, `S0_` and so on stand for. */
    this.substitutions = [];
    /** @type {Type[]} What `T_`, `T0_` and so on stand for. */
    this.templateArguments = [];
  }

  /**
   * Moves past the pattern and returns its match, if it comes next.
   * @param {RegExp} pattern
   * @returns {RegExpExecArray | null}
   */
  take(pattern) {
    const found = pattern.exec(this.rest);
    if (found) this.rest = this.rest.slice(found[0].length);
    return found;
  }

  /**
   * Does as `take`, but throws if the pattern does not come next.
   * @param {RegExp} pattern
   * @returns {RegExpExecArray}
   */
  expect(pattern) {
    return this.take(pattern) ?? this.fail();
  }

  /** @returns {never} */
  fail() {
    throw new SyntaxError(this.rest);
  }

  /**
   * Gives a type the next number, by which the rest of the name may refer to it, and returns the type.
   * @param {Type} type
   * @returns {Type}
   */
  remember(type) {
    this.substitutions.push(type);
    return type;
  }

  /** @returns {string} */
  sourceName() {
    const length = Number(this.expect(/^\d+/)[0]);
    const name = this.rest.slice(0, length);
    this.rest = this.rest.slice(length);
    return name.startsWith("_GLOBAL__N") ? "(anonymous namespace)" : name;
  }

  /** @returns {string} */
  qualifiers() {
    const [, isVolatile, isConstant] = this.expect(/^r?(V?)(K?)/);
    return (isConstant ? " const" : "") + (isVolatile ? " volatile" : "");
  }

  /**
   * @param {string} scope
   * @returns {{text: string, hasNoResult: boolean}}
   */
  unqualifiedName(scope) {
    const special = this.take(/^(C[1-5]|D[0-5])/);
    const isConversion = !special && this.take(/^cv/) !== null;
    let text;
    if (special) text = special[0].startsWith("D") ? `~${className(scope)}` : className(scope);
    else if (isConversion) text = `operator ${spell(this.type())}`;
    else if (this.take(/^L?(?=\d)/)) text = this.sourceName();
    else if (this.take(/^Ut/)) text = `{unnamed type#${this.ordinal()}}`;
    else if (this.take(/^Ul/)) text = `{lambda${this.closedParameters()}#${this.ordinal()}}`;
    else text = `operator${OPERATORS[this.expect(/^../)[0]] ?? this.fail()}`;
    while (this.take(/^B/)) text += `[abi:${this.sourceName()}]`;
    return { text, hasNoResult: special !== null || isConversion };
  }

  /** @returns {number} The number of a lambda or an unnamed type. The first is written `_`, and the second `0_`. */
  ordinal() {
    const [, digits] = this.expect(/^(\d*)_/);
    return digits ? Number(digits) + 2 : 1;
  }

  /** @returns {Type | null} A substitution or a template's parameter, if one comes next. */
  reference() {
    const found = this.take(/^(?:S([absiod])|([ST])([0-9A-Z]*)_)/);
    if (!found) return null;
    const [, standard, table, number] = found;
    if (standard) return simple(STANDARD[standard]);
    if (table === "S") return this.substitutions[number ? parseInt(number, 36) + 1 : 0] ?? this.fail();
    return this.remember(this.templateArguments[number ? Number(number) + 1 : 0] ?? this.fail());
  }

  /** @returns {Type} */
  templateArgument() {
    if (this.take(/^[JI]/)) return { ...simple(""), pack: this.argumentsUpToEnd() };
    if (!this.take(/^L/)) return this.type();
    const type = spell(this.type());
    const value = this.expect(/^(n?\d+)E/)[1].replace("n", "-");
    if (type === "bool") return simple(value === "0" ? "false" : "true");
    return simple(type in SUFFIXES ? value + SUFFIXES[type] : `(${type})${value}`);
  }

  /** @returns {Type[]} */
  argumentsUpToEnd() {
    const found = [];
    while (!this.take(/^E/)) found.push(this.templateArgument());
    return found;
  }

  /**
   * @param {boolean} isOfFunction Whether it names what is being declared, and not a type.
   * @returns {{text: string, qualifiers: string, hasResult: boolean}}
   */
  name(isOfFunction) {
    if (this.take(/^Z/)) return this.localName(isOfFunction);
    const isNested = this.take(/^N/) !== null;
    let qualifiers = "";
    if (isNested) qualifiers = this.qualifiers() + ({ R: " &", O: " &&" }[this.expect(/^[RO]?/)[0]] ?? "");
    let text = this.take(/^St/) ? "std" : "";
    let hasNoResult = false;
    // Each turn reads one part: something named before, a list of template arguments, or a new name.
    for (;;) {
      const known = this.reference();
      const isTemplate = !known && this.take(/^I/) !== null;
      if (known) {
        text = spell(known);
      } else if (isTemplate) {
        const listed = this.argumentsUpToEnd();
        if (isOfFunction) this.templateArguments = listed;
        text = `${text.replace(/<$/, "< ")}<${spellAll(listed).replace(/>$/, "> ")}>`;
      } else {
        const part = this.unqualifiedName(text);
        text = text ? `${text}::${part.text}` : part.text;
        hasNoResult = part.hasNoResult;
      }
      const isWhole = isNested ? this.take(/^E/) !== null : isTemplate || !this.rest.startsWith("I");
      if (!known && !(isWhole && isOfFunction)) this.remember(simple(text));
      if (isWhole) return { text, qualifiers, hasResult: isTemplate && !hasNoResult };
    }
  }

  /**
   * Reads the name of something that is declared inside a function.
   * @param {boolean} isOfFunction
   * @returns {{text: string, qualifiers: string, hasResult: boolean}}
   */
  localName(isOfFunction) {
    const outerArguments = this.templateArguments;
    const owner = this.name(true);
    const parameters = this.signature(owner) ?? "";
    this.expect(/^E/);
    const inner = this.name(isOfFunction);
    this.take(/^(_\d|__\d+_)/);
    const text = `${owner.text}${parameters}::${inner.text}`;
    if (!isOfFunction) {
      this.substitutions[this.substitutions.length - 1] = simple(text);
      this.templateArguments = outerArguments;
    }
    return { ...inner, text };
  }

  /** @returns {string} */
  parameters() {
    const types = [];
    while (!/^([RO]?E|$)/.test(this.rest)) types.push(this.type());
    return `(${spellAll(types).replace(/^void$/, "")})`;
  }

  /** @returns {string} */
  closedParameters() {
    const text = this.parameters();
    this.expect(/^[RO]?E/);
    return text;
  }

  /**
   * @param {{qualifiers: string, hasResult: boolean}} name
   * @returns {string | null} Null for a variable.
   */
  signature({ qualifiers, hasResult }) {
    if (/^(E|$)/.test(this.rest)) return null;
    if (hasResult) this.type();
    return this.parameters() + qualifiers;
  }

  /** @returns {Type} */
  functionType() {
    return { left: `${spell(this.type())} `, right: this.closedParameters(), kind: "function" };
  }

  /** @returns {Type} */
  type() {
    const builtIn = this.take(/^([a-z]|D[nisuac])/);
    if (builtIn) return simple(BUILT_IN[builtIn[0]] ?? this.fail());
    if (/^[NZ\d]|^St|^(S[absiod]|[ST][0-9A-Z]*_)I/.test(this.rest)) return simple(this.name(false).text);
    return this.reference() ?? this.remember(this.compoundType());
  }

  /** @returns {Type} */
  compoundType() {
    if (/^[VK]/.test(this.rest)) {
      const qualifiers = this.qualifiers();
      const type = this.take(/^(Do)?FY?/) ? this.functionType() : this.type();
      return eachOf(type, (one) => qualified(one, qualifiers));
    }
    if (this.take(/^(Do)?FY?/)) return this.functionType();
    if (this.take(/^Dp/)) return this.type();
    const array = this.take(/^A(\d*)_/);
    if (array) {
      const { left, right } = this.type();
      return { left: `${left.trimEnd()} `, right: `[${array[1]}]${right}`, kind: "array" };
    }
    const letter = this.expect(/^[PROM]/)[0];
    const mark = { P: "*", R: "&", O: "&&" }[letter] ?? `${spell(this.type())}::*`;
    return eachOf(this.type(), (one) => pointerTo(one, mark));
  }
}

/**
 * @param {string} symbol
 * @returns {import("./names.js").Name | null} Null if the name cannot be read. If only the parameters cannot, they are null.
 */
export function demangleItanium(symbol) {
  // An optimiser's copy of a function has a suffix, such as `.isra.0`.
  const [, encoding, suffix] = /^_?_Z([^.]*)(.*)$/.exec(symbol) ?? [];
  const reader = new Reader(encoding ?? "");
  /** @type {import("./names.js").Name | null} */
  let found = null;
  try {
    const name = reader.name(true);
    found = { name: name.text + suffix, parameters: null };
    found.parameters = reader.signature(name);
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
  }
  return found;
}
