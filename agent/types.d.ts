// What the runner sends. controller/twinrun/runner/job.py has the same shapes, with their meanings.

/** `every` is set on a wildcard that stands for all its matches. `pieces` is a name that is split at its wildcards. */
type Place = { text: string; offset: number; every?: boolean } & (
  | { kind: "symbol"; module: string | null; name: string; pieces?: string[] }
  | { kind: "several"; module: string | null; members: Place[] }
  | { kind: "rva"; module: string | null }
  | { kind: "address"; module: string | null; address: string; base: string | null }
  | { kind: "callee"; call: Place }
  | { kind: "pattern"; module: string | null; pattern: string }
);

type Expr =
  | { op: "arg" | "outer_caller"; index: number }
  | { op: "this" | "ret" | "caller" | "given" | "function" | "loader_random" }
  | { op: "is_random"; descriptor: Expr }
  | { op: "register"; name: string }
  | { op: "number"; value: string }
  | { op: "place" | "latest"; index: number }
  | { op: "+" | "-" | "*"; left: Expr; right: Expr }
  | { op: "load"; size: number; signed: boolean; address: Expr };

interface Field {
  name: string;
  kind: "value" | "bytes" | "string" | "hash" | "walk";
  type: string;
  size: number;
  expr: Expr;
  length: Expr | null;
  walk?: Walk;
  latest?: number;
  untyped?: boolean;
  ring: number | null;
}

interface Phase {
  ring: number;
  fields: Field[];
}

interface Bounds {
  low: string;
  high: string;
}

interface Rule {
  caller: number | null;
  by: string | null;
  any_key: boolean;
  salt: number | null;
  clock?: { hold: number; tick: number };
  optional?: boolean;
  range?: Bounds;
  range_on_windows?: Bounds;
  whole_register?: boolean;
  queues: { key: string; repeat: boolean; values: string[]; process?: string }[];
}

interface Hook {
  name: string;
  at: number;
  optional: boolean;
  convention: "cdecl" | "stdcall" | "thiscall" | "fastcall";
  entry: Phase;
  exit: Phase | null;
  pin: { field: string; rules: Rule[] } | null;
  within?: string;
  only?: [Field, Field][];
  call?: Action;
  callers?: number;
  from_script?: boolean;
  watchpoint?: { size: number; from: string | null; until: string | null };
}

interface Action {
  function: number;
  convention: Hook["convention"];
  args: Field[];
}

interface Trace {
  within: string | null;
  tick: string | null;
  modules: string[];
}

interface Settings {
  /** The shared memory: a file on Linux, a named mapping on Windows. */
  memory: { name: string; size: number; tallies: number; cursors: number; chunks: number };
  /** `token` is a random number by which the runner recognises this program's memory. */
  process: { name: string; token: string; first: boolean; is_target: boolean; hooks_execve: boolean; folder: string };
  places: Place[];
  hooks: Hook[];
  latest: number;
  rings: unknown[];
  recorder: string;
  trace?: Trace;
  script?: { name: string; source: string };
}
