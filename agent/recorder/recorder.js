// Compiles recorder.c with the hooks' own C, and is the way into it from JavaScript.
import { actor, walker } from "./callbacks.js";
import { gateFunctions, hookSource, useRings } from "./codegen.js";
import { FRAME_SLOTS, frameSymbols } from "../frames/frames.js";
import { openGate, provisions, startHooking } from "../hooking/gates.js";
import { leaveRoomForListeners } from "../hooking/patches.js";
import { watchSystem } from "../hooking/system.js";
import { allocate, mapShared } from "../memory.js";
import { layRules } from "./pins.js";
import { onFork } from "../processes/forks.js";
import { asciiJson, identity, isTarget, prepareForChildren, processName } from "../processes/processes.js";
import { prepareTracing, startTracing, traceAt, tracerSymbols } from "../tracing/stalker.js";

/** The place of a hook that this program goes without. */
const NOWHERE = -1;
/** How many characters of a function's name an event keeps. */
const LONGEST_NAME = 1024;

/** The registers that stubs leave out unless they are needed, as conventions.js spells them. */
const RARE_REGISTER = /c->(v\[|xmm\[|x\[2\d\]|fp)/;

/** @type {CModule} */
let recorder;
/** @type {Record<string, NativePointer>} What the C links to, which Frida would free if it were not held here. */
let symbols;
/** @type {(line: NativePointer, length: number) => void} */
let append;

/** @param {object[]} facts Lines for the capture's notes. */
export function note(...facts) {
  const process = processName();
  const text = facts.map((fact) => `${asciiJson({ ...fact, process })}\n`).join("");
  append(Memory.allocUtf8String(text), text.length);
}

/**
 * @typedef {object} WrittenHooks
 * @property {string[]} sources The C of each hook. It is empty for one that this processor cannot have.
 * @property {Map<number, number>} words How many words a call keeps from entry to exit, for each place with an exit.
 * @property {object[]} faults Notes of the hooks that the target cannot have, which end the run.
 * @property {object[]} unsuited Notes of the hooks that another program goes without.
 */

/**
 * @param {Hook[]} hooks
 * @param {Rule[]} rules Those of all hooks.
 * @returns {WrittenHooks}
 */
function writeHooks(hooks, rules) {
  /** @type {WrittenHooks} */
  const written = { sources: [], words: new Map(), faults: [], unsuited: [] };
  for (const [number, hook] of hooks.entries()) {
    try {
      written.sources.push(hookSource(hooks, number, rules, written.words));
    } catch (error) {
      written.sources.push("");
      const fact = { hook: hook.name, error: /** @type {Error} */ (error).message };
      if (isTarget()) {
        written.faults.push({ note: "refused", ...fact });
      } else {
        // A 64-bit launcher lacks the registers of its 32-bit game. That matters only if it has the hook's place.
        written.unsuited.push({ note: "unsuited", place: hook.at, ...fact });
        hook.at = NOWHERE;
      }
    }
  }
  return written;
}

/**
 * Builds the recorder for these hooks, and readies the process for hooking. No place is patched yet.
 * @param {Settings} settings
 * @param {NativePointer} places
 * @returns {boolean} Whether the run can go on: every hook suits this processor, or the program is not the target.
 */
export function compile(settings, places) {
  const shared = mapShared(settings.memory);
  useRings(shared);
  const tallies = shared.add(settings.memory.tallies);
  const rules = settings.hooks.flatMap((hook) => hook.pin?.rules ?? []);
  const callbacks = { walk: walker(settings.hooks), act: actor(settings.hooks) };
  const latest = allocate(8 * settings.latest);
  const pins = layRules(rules, tallies, shared.add(settings.memory.cursors));
  const findsCallers = settings.hooks.some((hook) => hook.callers);
  symbols = { shared, identity, tallies, places, latest, ...callbacks, ...pins, ...frameSymbols(findsCallers) };
  if (settings.trace) Object.assign(symbols, tracerSymbols());
  const { sources, words, faults, unsuited } = writeHooks(settings.hooks, rules);
  const gates = faults.length > 0 ? [] : settings.places.map((_, place) => gateFunctions(settings.hooks, place).source);
  const generated = [...sources, ...gates].join("\n");
  const mechanism = provisions({ hooks: sources.length, savedWords: Math.max(0, ...words.values()) });
  const prelude = `${mechanism.prelude}#define FRAME_SLOTS ${FRAME_SLOTS}\n`;
  recorder = new CModule(prelude + settings.recorder + generated, { ...symbols, ...mechanism.symbols });
  const loads = findsCallers || generated.includes("LOAD (");
  const needs = { exits: words.size > 0 || Boolean(settings.trace), loads, allRegisters: RARE_REGISTER.test(generated) };
  if (settings.script) leaveRoomForListeners();
  startHooking(recorder, needs);
  append = new NativeFunction(recorder.note, "void", ["pointer", "uint"]);
  new NativeFunction(recorder.measure_name, "void", [])();
  prepareTracing(settings, shared);
  prepareForChildren(settings.process);
  watchSystem(needs);
  onFork({ before: recorder.forking, inChild: recorder.forked });
  startTracing();
  note(...faults, ...unsuited);
  return faults.length === 0;
}

/**
 * Sends the calls of an address through the compiled hooks of its place.
 * @param {Hook[]} hooks
 * @param {number} place
 * @param {NativePointer} address
 * @param {string} name What the events of a wildcard call the function there.
 * @returns {string} How the place was patched.
 */
export function attach(hooks, place, address, name) {
  const { enter, leave } = gateFunctions(hooks, place);
  traceAt(hooks.filter((hook) => hook.at === place), address);
  return openGate(address, {
    enter: recorder[`${enter}`],
    leave: leave ? recorder[leave] : undefined,
    findsCallers: hooks.some((hook) => hook.at === place && hook.callers),
    name: Memory.allocUtf8String(name.slice(0, LONGEST_NAME)),
    fail: (error) => note({ note: "misplaced", place, error, similar: [] }),
  });
}

/**
 * @param {number} ring
 * @returns {(caller: NativePointer, values: (NativePointer | UInt64)[]) => void} Writes one row there.
 */
export function rowWriter(ring) {
  const recordValues = new NativeFunction(recorder.record_values, "void", ["uint", "pointer", "pointer", "uint"]);
  return (caller, values) => {
    const row = Memory.alloc(8 * values.length);
    values.forEach((value, column) => row.add(8 * column).writeU64(uint64(`${value}`)));
    recordValues(ring, caller, row, values.length);
  };
}
