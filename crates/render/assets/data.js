// The profile that the page holds: opreport's JSON document, with cells and listings in place of
// its samples and `symbols`.

import { byId } from "./dom.js";
import { abbreviate } from "./format.js";

/**
 * @typedef {object} Frame
 * @property {"root" | "cut" | "group" | "application" | "function" | "unnamed"} kind
 * @property {string} name
 * @property {number | null} image
 * @property {string[]} [spellings] What opreport calls it, if that is not `name`.
 * @property {number} [offset] Where it starts, if its image has another function of its name.
 * @property {{ value: string, seconds: [number, number] | null }} [group] What a group's samples share.
 *
 * @typedef {{ path: string, name: string, origin: "user" | "kernel" | "jit" }} Image
 *
 * @typedef {object} SampledEvent
 * @property {string} title
 * @property {string} name
 * @property {number} count
 * @property {number} unit_mask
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
 * @property {string[]} [only] The words that chose samples by their labels.
 * @property {{ key: string }} [by] What the outermost frames divide the samples by.
 */

/**
 * Each address of a listed function has an id. A listing has its first, and the one after its last.
 * @typedef {{ at: string, text: string, addresses?: number[], from?: string }} Line
 * @typedef {{ title: string, note: string | null, lines: (Line | null)[] }} Block
 * @typedef {{ source: Block[], assembly: Block | null }} Blocks
 * @typedef {Blocks & { frame: number, versions: number, addresses: number[] }} Listing
 */

/**
 * One side's samples, as cells.rs and addresses.rs describe them.
 * @typedef {object} PackedCells
 * @property {number} origin_ms
 * @property {[number, number] | null} covered The first and the last second, if samples have times.
 * @property {[number, number][]} slices
 * @property {{ stack_step: number[], address_stack: number[], fell_at_address: number[] }} sampled_stacks
 * @property {{ column: number, labels: Labels, cells: number[] }[]} series
 * @property {{ parent_distance: number[], address: number[] }} address_stacks
 *
 * @typedef {Record<string, string | undefined>} Labels A value for each key that was recorded.
 * @typedef {{ key: string, plural: string, has_paths: boolean }} Label
 * @typedef {{ value: string, start: number, end: number }} Bucket Of durations, in nanoseconds.
 *
 * @typedef {object} Finding
 * @property {string} title
 * @property {string} text
 * @property {number | null} event
 * @property {Record<string, string[]>} labels
 * @property {[number, number] | null} seconds
 * @property {number | null} frame
 * @property {string | null} by
 *
 * @typedef {object} Estimate
 * @property {number} before
 * @property {number} after
 * @property {number} low
 * @property {number} high
 * @property {"slower" | "faster" | "unclear"} verdict
 * @property {number | null} [runs_to_settle]
 *
 * @typedef {object} Verdicts Either a refusal, or all the rest.
 * @property {string} [refusal]
 * @property {number[]} [runs]
 * @property {boolean} [has_spread]
 * @property {string[]} [warnings]
 * @property {Estimate} [whole]
 * @property {Record<number, Estimate | undefined>} [own] By frame.
 * @property {Record<number, Estimate | undefined>} [total]
 */

/**
 * @type {{
 *   profiles: Profile[], images: Image[], frames: Frame[], listings: Listing[][],
 *   stacks: { parent: number[], frame: number[] }, cells: PackedCells[],
 *   labels: Label[], verdicts: Verdicts | null,
 *   command: { flags: string[], specification: string[] }, latencies: Bucket[],
 *   event_units: ("events" | "cpu_time" | "wall_time" | "calls" | "call_time")[],
 *   frame_facts: Record<number, Partial<Frame>>,
 *   explanation: { summary: string, findings: Finding[], not_shown: string[] } | null
 * }}
 */
const report = JSON.parse(byId("data").textContent);

export const { profiles, images, frames, listings, labels, verdicts } = report;
export const { cells: packedCells, command: pageCommand, event_units: eventUnits } = report;
export const { latencies, explanation } = report;
frames.forEach((frame, id) => {
  const name = spelledOut(frame.name);
  if (name !== frame.name) [frame.spellings, frame.name] = [[frame.name], name];
  Object.assign(frame, report.frame_facts[id]);
});

/**
 * A row has one line, and would hide what follows a line break.
 * @param {string} name
 */
export function spelledOut(name) {
  return name.replace(/\p{Cc}/gu, (control) => JSON.stringify(control).slice(1, -1));
}

export const isComparison = profiles.length > 1;
export const SIDE_NAMES = ["Before", "After"];
/** The index of the only profile, or of the later one in a comparison. */
export const LATEST = profiles.length - 1;
export const hasStacks = profiles.every(({ callers }) => callers === "stacks");
export const hasArcs = profiles.every(({ callers }) => callers === "arcs");

// Each stack is followed by all that extend it, up to `endOf` it. So one pass over a range of
// stacks visits a subtree, callers first.
export const { parentOf, frameOf, depthOf, endOf } = shapeOf(
  report.stacks.parent,
  report.stacks.frame,
);

/**
 * A tree in which each node is followed by all below it. A node's end is the first node past those.
 * @param {number[]} parents
 * @param {number[]} innermost The frame of each node.
 */
export function shapeOf(parents, innermost) {
  const [parentOf, frameOf] = [new Int32Array(parents), new Int32Array(innermost)];
  const depthOf = new Int32Array(parentOf.length);
  const endOf = parentOf.map((_, node) => node + 1);
  for (let node = 1; node < parentOf.length; node++) depthOf[node] = depthOf[parentOf[node]] + 1;
  for (let node = parentOf.length - 1; node > 0; node--) {
    endOf[parentOf[node]] = Math.max(endOf[parentOf[node]], endOf[node]);
  }
  return { parentOf, frameOf, depthOf, endOf };
}

/** @param {number} frame */
export function isCode(frame) {
  return frames[frame].kind === "function" || frames[frame].kind === "unnamed";
}

/**
 * What the amounts of an event are.
 * @param {number} event
 */
export function nounOfEvent(event) {
  const times = { cpu_time: "CPU time", wall_time: "wall-clock time", call_time: "time in calls" };
  return { ...times, events: "events", calls: "calls" }[eventUnits[event]];
}

/** Stands for no frame, no stack and no image. */
export const NONE = -1;

/** For each frame, the image that its code is in. */
export const imageOfFrame = Int32Array.from(frames, ({ image }, id) =>
  isCode(id) ? Number(image) : NONE,
);

/** @type {string[]} */
const shortNames = [];

/**
 * The frame's name where there is little room.
 * @param {number} frame
 */
export function labelOf(frame) {
  return (shortNames[frame] ??= abbreviate(frames[frame].name));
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

/**
 * The stacks that extend `stack` by one frame.
 * @param {number} stack
 */
export function calleesOf(stack) {
  const callees = [];
  for (let callee = stack + 1; callee < endOf[stack]; callee = endOf[callee]) callees.push(callee);
  return callees;
}
