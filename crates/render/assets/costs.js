// Folds over the table of stacks, for the selection. Each takes one pass, and counts a sample once
// however deep its recursion.

import { ID_KEYS } from "./cells.js";
import {
  NONE,
  endOf,
  frameOf,
  frames,
  hasArcs,
  hasStacks,
  isCode,
  isComparison,
  parentOf,
  profiles,
  verdicts,
} from "./data.js";
import { formatAmount, formatShare } from "./format.js";
import { chosenSeries, weights, zoomedStack } from "./selection.js";
import { SELECTION, VALUE_CHOICES, derived, state } from "./state.js";

/**
 * A frame's or an image's samples on each side.
 * @typedef {{ id: number, own: number[], total: number[] }} Cost
 */

/**
 * The samples that percentages are of.
 * @param {number} side
 */
export function baseOfShares(side) {
  return weights()[side][state.shares === "selection" ? "selected" : "whole"];
}

/**
 * @param {number} side
 * @param {number} samples
 */
export function shareOf(side, samples) {
  return samples / (baseOfShares(side) || 1);
}

/** Whether figures are amounts, and not shares. */
export function showsAmounts() {
  return isComparison && state.basis === "amount";
}

/**
 * How much of a bar `samples` fill. Equal figures get equal bars on both sides.
 * @param {number} side
 * @param {number} samples
 */
export function fillOf(side, samples) {
  if (!showsAmounts()) return shareOf(side, samples);
  const wholes = profiles.map((_, other) => amountOf(other, baseOfShares(other)));
  return amountOf(side, samples) / Math.max(...wholes);
}

/**
 * The events, or nanoseconds, that samples stand for. In a comparison it is for one run.
 * @param {number} side
 * @param {number} samples
 */
export function amountOf(side, samples) {
  const runs = isComparison ? (verdicts?.runs?.[side] ?? profiles[side].runs.length) : 1;
  return (samples * (weights()[side].event.count || 1)) / (runs || 1);
}

/**
 * Converts samples to a share or an amount, which can be compared between the two sides whatever
 * their sampling counts.
 * @param {number} side
 * @param {number} samples
 */
export function measure(side, samples) {
  return (showsAmounts() ? amountOf : shareOf)(side, samples);
}

/** @param {number} value */
export function formatMeasure(value) {
  return showsAmounts() ? formatAmount(value, weights()[0].event.unit) : formatShare(value);
}

/** @param {number[]} samples */
export function changeOf([before, after]) {
  return measure(1, after) - measure(0, before);
}

/**
 * Sums the selected stacks by the id that `idOf` gives each: an index below `count`, or `NONE`.
 * @param {number} count
 * @param {(stack: number) => number} idOf
 * @returns {Cost[]}
 */
export function costsBy(count, idOf, sides = weights()) {
  const sums = sides.map(({ own, total }) => {
    const [owns, totals] = [new Float64Array(count), new Float64Array(count)];
    const countedUpTo = new Int32Array(count);
    for (let stack = 0; stack < total.length; stack = total[stack] > 0 ? stack + 1 : endOf[stack]) {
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

/** The functions on the selected stacks, those above a zoom included. */
export const functionCosts = derived(SELECTION, () =>
  costsBy(frames.length, (stack) => frameOf[stack]).filter(({ id }) => isCode(id)),
);

/**
 * The cost of all frames that pass `test`, taken together.
 * @param {(frame: number) => boolean} test
 * @returns {Cost}
 */
export function costOfFrames(test, sides = weights()) {
  const ids = Int32Array.from(frames, (_, frame) => (test(frame) ? 0 : NONE));
  const [cost] = costsBy(1, (stack) => ids[frameOf[stack]], sides);
  const nothing = sides.map(() => 0);
  return cost ?? { id: 0, own: nothing, total: nothing };
}

/**
 * The frames next to `frame`, each with the samples that passed between the two, or why those are
 * not known.
 * @param {number} frame
 * @param {"caller" | "callee"} role
 * @returns {Cost[] | string}
 */
export function neighbours(frame, role) {
  if (hasArcs) return arcNeighbours(frame, role);
  if (!hasStacks) return "Not recorded: use operf --callgraph.";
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
  const application = frameOf[zoomedStack()];
  const isOfIds = (/** @type {string} */ choice) => ID_KEYS.some((id) => choice.endsWith(`.${id}`));
  const isUndivided =
    state.range === "" &&
    state.ends.length === 0 &&
    ["root", "application"].includes(frames[application]?.kind) &&
    (state.zoom.length === 0 || !profiles[0].by) &&
    VALUE_CHOICES.every((choice) => state[choice].length === 0 || isOfIds(choice));
  if (!isUndivided) return "Call arcs are known only for whole applications and threads.";
  /** @type {Map<number, Cost>} */
  const costs = new Map();
  profiles.forEach((profile, side) => {
    const columns = new Set(chosenSeries(side).map(({ column }) => column));
    for (const arc of profile.arcs) {
      if (arc[role === "caller" ? "callee" : "caller"] !== frame) continue;
      if (state.zoom.length > 0 && arc.application !== application) continue;
      const id = arc[role];
      const cost = costs.get(id) ?? { id, own: [], total: profiles.map(() => 0) };
      for (const column of columns) cost.total[side] += arc.samples[column];
      if (cost.total[side] > 0) costs.set(id, cost);
    }
  });
  return [...costs.values()];
}
