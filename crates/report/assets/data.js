// The profile that the page holds: opreport's JSON document, and listings in place of `symbols`.

import { byId } from "./dom.js";
import { abbreviate } from "./format.js";

/**
 * @typedef {object} Frame
 * @property {"root" | "cut" | "group" | "application" | "function" | "unnamed"} kind
 * @property {string} name
 * @property {number | null} image
 *
 * @typedef {{ path: string, name: string, origin: "user" | "kernel" | "jit" }} Image
 *
 * @typedef {object} SampledEvent
 * @property {string} title
 * @property {string} name
 * @property {number} count
 * @property {"nanoseconds" | "events"} unit
 * @property {string} description
 * @property {string | null} stands_in_for
 * @property {boolean} kernel
 * @property {boolean} user
 * @property {string} processor
 *
 * @typedef {object} SampleColumn
 * @property {number} event
 * @property {number | null} tgid
 * @property {number | null} tid
 * @property {number | null} cpu
 * @property {number} total
 * @property {number[]} stacks
 * @property {number[]} samples
 *
 * @typedef {object} Run
 * @property {string} host
 * @property {number} started_ms
 * @property {number} ended_ms
 * @property {boolean} finished
 * @property {Record<string, string>} settings
 *
 * @typedef {object} Books
 * @property {number} received
 * @property {Record<"no_mapping" | "task_unknown" | "guest_mode" | "other", number>} unplaced
 * @property {number} lost_by_kernel
 * @property {number} driver_overflows
 * @property {string[]} throttled
 *
 * @typedef {object} Profile
 * @property {Run[]} runs
 * @property {Books} books
 * @property {string[]} warnings
 * @property {"stacks" | "arcs" | "none"} callers
 * @property {SampledEvent[]} events
 * @property {SampleColumn[]} columns
 * @property {{ application: number | null, caller: number, callee: number, samples: number[] }[]} arcs
 * @property {{ from: number, to: number }} [time] The seconds that `time:` left.
 * @property {string[]} [only] The words that chose threads, cgroups or states.
 * @property {{ key: string }} [by] What the outermost frames divide the samples by.
 */

/**
 * A `cost` has two numbers for each event: the samples in the place, and those in its calls.
 * @typedef {{ at: string, text: string, cost?: number[], from?: string }} Line
 * @typedef {{ title: string, note: string | null, lines: (Line | null)[] }} Block
 * @typedef {{ source: Block[], assembly: Block | null }} Blocks
 * @typedef {Blocks & { frame: number, versions: number, cost: number[] }} Listing
 */

/**
 * @type {{
 *   profiles: Profile[], images: Image[], frames: Frame[], listings: Listing[][],
 *   stacks: { parent: number[], frame: number[] }
 * }}
 */
const report = JSON.parse(byId("data").textContent);

export const { profiles, images, frames, listings } = report;
// A row has one line, and would hide what follows a line break.
for (const frame of frames) frame.name = frame.name.replace(/\p{Cc}/gu, spellOut);

/** @param {string} control */
function spellOut(control) {
  return JSON.stringify(control).slice(1, -1);
}

export const isComparison = profiles.length > 1;
export const SIDE_NAMES = ["Before", "After"];
/** The index of the only profile, or of the later one in a comparison. */
export const LATEST = profiles.length - 1;
export const hasStacks = profiles.every(({ callers }) => callers === "stacks");
export const hasArcs = profiles.every(({ callers }) => callers === "arcs");

// Each stack is followed by all that extend it, up to its end. So one pass over a range of
// stacks visits a subtree, callers first.
export const parentOf = new Int32Array(report.stacks.parent);
export const frameOf = new Int32Array(report.stacks.frame);
export const depthOf = new Int32Array(parentOf.length);
export const endOf = parentOf.map((_, stack) => stack + 1);
for (let stack = 1; stack < parentOf.length; stack++) depthOf[stack] = depthOf[parentOf[stack]] + 1;
for (let stack = parentOf.length - 1; stack > 0; stack--) {
  endOf[parentOf[stack]] = Math.max(endOf[parentOf[stack]], endOf[stack]);
}

/** @param {number} frame */
export function isCode(frame) {
  return frames[frame].kind === "function" || frames[frame].kind === "unnamed";
}

/**
 * What the nanoseconds of `event` are.
 * @param {SampledEvent} event
 */
export function kindOfTime(event) {
  return event.name === "WALL_CLOCK" ? "wall-clock time in all threads" : "CPU time";
}

/** @type {string[]} */
const labels = [];

/**
 * The frame's name where there is little room.
 * @param {number} frame
 */
export function labelOf(frame) {
  return (labels[frame] ??= abbreviate(frames[frame].name));
}

/** @param {number} frame */
export function imageOf(frame) {
  const { image } = frames[frame];
  return image === null ? undefined : images[image];
}

/**
 * `stack` and its callers, from the root down.
 * @param {number} stack
 */
export function pathTo(stack) {
  const path = [stack];
  while (stack > 0) path.push((stack = parentOf[stack]));
  return path.reverse();
}
