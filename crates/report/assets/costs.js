// Folds over the table of stacks, for the event, task and zoom that are chosen. Each takes one
// pass, and counts a sample once however deep its recursion.

import {
  endOf,
  frameOf,
  frames,
  hasArcs,
  hasStacks,
  isCode,
  parentOf,
  pathTo,
  profiles,
} from "./data.js";
import { formatAmount, formatShare } from "./format.js";
import { NONE, state, watch } from "./state.js";

/**
 * One side's samples.
 * @typedef {object} Weights
 * @property {Float64Array} own For each stack, the samples that end there.
 * @property {Float64Array} total For each stack, its own samples and those of all that extend it.
 * @property {number} whole The total that percentages are relative to.
 * @property {import("./data.js").SampledEvent} event
 *
 * A frame's or an image's samples on each side.
 * @typedef {{ id: number, own: number[], total: number[] }} Cost
 */

/** @type {Weights[]} */
export let weights = [];

// This watcher comes first, so the panes find the weights up to date.
watch(["event", "task"], () => (weights = profiles.map(weigh)));

/** @param {import("./data.js").Profile} profile */
function chosenColumns({ columns }) {
  const ofEvent = [...columns.keys()].filter((index) => columns[index].event === state.event);
  return state.task === NONE ? ofEvent : [state.task];
}

/** @param {import("./data.js").Profile} profile */
function weigh(profile) {
  const own = new Float64Array(parentOf.length);
  let whole = 0;
  for (const index of chosenColumns(profile)) {
    const column = profile.columns[index];
    column.stacks.forEach((stack, at) => (own[stack] += column.samples[at]));
    whole += column.total;
  }
  const total = own.slice();
  for (let stack = total.length - 1; stack > 0; stack--) total[parentOf[stack]] += total[stack];
  return { own, total, whole, event: profile.events[state.event] };
}

/**
 * @param {number} side
 * @param {number} samples
 */
export function shareOf(side, samples) {
  return samples / (weights[side].whole || 1);
}

/**
 * The events, or nanoseconds, that samples stand for.
 * @param {number} side
 * @param {number} samples
 */
export function amountOf(side, samples) {
  return samples * (weights[side].event.count || 1);
}

/**
 * Converts samples to a share or an amount, which can be compared between the two sides whatever
 * their sampling counts.
 * @param {number} side
 * @param {number} samples
 */
export function measure(side, samples) {
  return (state.basis === "share" ? shareOf : amountOf)(side, samples);
}

/** @param {number} value */
export function formatMeasure(value) {
  return state.basis === "share" ? formatShare(value) : formatAmount(value, weights[0].event.unit);
}

/** @param {number[]} samples */
export function changeOf([before, after]) {
  return measure(1, after) - measure(0, before);
}

/**
 * Sums the zoomed stacks by the id that `idOf` gives each: an index below `count`, or `NONE`.
 * @param {number} count
 * @param {(stack: number) => number} idOf
 * @returns {Cost[]}
 */
export function costsBy(count, idOf) {
  const sums = weights.map(({ own, total }) => {
    const [owns, totals] = [new Float64Array(count), new Float64Array(count)];
    const countedUpTo = new Int32Array(count);
    for (let stack = state.zoom; stack < endOf[state.zoom]; stack++) {
      const id = total[stack] > 0 ? idOf(stack) : NONE;
      if (id === NONE) continue;
      owns[id] += own[stack];
      if (stack < countedUpTo[id]) continue;
      totals[id] += total[stack];
      countedUpTo[id] = endOf[stack];
    }
    return { owns, totals };
  });
  const ids = [...sums[0].totals.keys()].filter((id) => sums.some(({ totals }) => totals[id] > 0));
  return ids.map((id) => ({
    id,
    own: sums.map(({ owns }) => owns[id]),
    total: sums.map(({ totals }) => totals[id]),
  }));
}

/**
 * The cost of all frames that pass `test`, taken together.
 * @param {(frame: number) => boolean} test
 * @returns {Cost}
 */
export function costOfFrames(test) {
  const ids = Int32Array.from(frames, (_, frame) => (test(frame) ? 0 : NONE));
  const nothing = weights.map(() => 0);
  return costsBy(1, (stack) => ids[frameOf[stack]])[0] ?? { id: 0, own: nothing, total: nothing };
}

/**
 * The frames next to `frame`, each with the samples that passed between the two.
 * @param {number} frame
 * @param {"caller" | "callee"} role
 */
export function neighbours(frame, role) {
  if (!hasStacks) return hasArcs ? arcNeighbours(frame, role) : [];
  const costs = costsBy(frames.length, (stack) => {
    const caller = frameOf[parentOf[stack]];
    if (role === "caller") return frameOf[stack] === frame ? caller : NONE;
    return caller === frame ? frameOf[stack] : NONE;
  });
  return costs.filter(({ id }) => isCode(id) || frames[id].kind === "cut");
}

/**
 * @param {number} frame
 * @param {"caller" | "callee"} role
 */
function arcNeighbours(frame, role) {
  const outer = pathTo(state.zoom).map((stack) => frameOf[stack]);
  // Arcs are not divided into groups, and those of all would pass for one group's.
  if (outer.some((id) => frames[id].kind === "group")) return [];
  const application = outer.find((id) => frames[id].kind === "application");
  /** @type {Map<number, Cost>} */
  const costs = new Map();
  profiles.forEach((profile, side) => {
    const columns = chosenColumns(profile);
    for (const arc of profile.arcs) {
      if (arc[role === "caller" ? "callee" : "caller"] !== frame) continue;
      if (application !== undefined && arc.application !== application) continue;
      const id = arc[role];
      const cost = costs.get(id) ?? { id, own: [], total: profiles.map(() => 0) };
      for (const column of columns) cost.total[side] += arc.samples[column];
      if (cost.total[side] > 0) costs.set(id, cost);
    }
  });
  return [...costs.values()];
}
