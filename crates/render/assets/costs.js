// Folds over the table of stacks, for the samples and the zoom that are chosen. Each takes one
// pass, and counts a sample once however deep its recursion.

import { chosenColumns, isFiltered, chosenSamples, timelines } from "./cells.js";
import {
  endOf,
  frameOf,
  frames,
  hasArcs,
  hasStacks,
  isCode,
  isComparison,
  parentOf,
  pathTo,
  profiles,
  verdicts,
} from "./data.js";
import { formatAmount, formatShare } from "./format.js";
import { FILTERS, NONE, choose, state, watch } from "./state.js";

/**
 * One side's samples.
 * @typedef {object} Weights
 * @property {Float64Array} bySampledStack For each sampled stack, its samples.
 * @property {Float64Array} own For each stack, the samples that end there.
 * @property {Float64Array} total For each stack, its own samples and those of all that extend it.
 * @property {number} whole All samples of the event and the task.
 * @property {number} chosen The samples of the chosen time and labels, with any below the threshold.
 * @property {import("./data.js").SampledEvent} event
 *
 * A frame's or an image's samples on each side.
 * @typedef {{ id: number, own: number[], total: number[] }} Cost
 */

/** @type {Weights[]} */
export let weights = [];

// These watchers come first, so the panes find the weights up to date, and a zoom that has samples.
watch(FILTERS, () => (weights = profiles.map(weigh)));
watch([...FILTERS, "zoom"], () => {
  let { zoom } = state;
  while (zoom > 0 && weights.every(({ total }) => total[zoom] === 0)) zoom = parentOf[zoom];
  choose({ zoom });
});

/**
 * @param {import("./data.js").Profile} profile
 * @param {number} side
 */
function weigh({ columns, events }, side) {
  const [bySampledStack, { stackOf }] = [chosenSamples(side), timelines[side]];
  const own = new Float64Array(parentOf.length);
  for (let at = 0; at < stackOf.length; at++) own[stackOf[at]] += bySampledStack[at];
  const belowThreshold = own[0];
  own[0] = 0;
  const total = own.slice();
  for (let stack = total.length - 1; stack > 0; stack--) total[parentOf[stack]] += total[stack];
  const isChosen = chosenColumns(side);
  const whole = columns.reduce((sum, column, at) => sum + (isChosen[at] ? column.total : 0), 0);
  const chosen = isFiltered() ? total[0] + belowThreshold : whole;
  return { bySampledStack, own, total, whole, chosen, event: events[state.event] };
}

/**
 * The samples of the chosen time, names and stack.
 * @param {number} side
 */
export function selectedSamples(side) {
  return state.zoom === 0 ? weights[side].chosen : weights[side].total[state.zoom];
}

/**
 * @param {number} side
 * @param {number} samples
 */
export function shareOf(side, samples) {
  const base = state.shares === "selection" ? selectedSamples(side) : weights[side].whole;
  return samples / (base || 1);
}

/** Whether figures are amounts, and not shares. */
function showsAmounts() {
  return isComparison && state.basis === "amount";
}

/**
 * How much of a bar `samples` fill. Equal figures get equal bars on both sides.
 * @param {number} side
 * @param {number} samples
 */
export function fillOf(side, samples) {
  if (!showsAmounts()) return shareOf(side, samples);
  const wholes = weights.map((_, other) => amountOf(other, 1) / shareOf(other, 1));
  return amountOf(side, samples) / Math.max(...wholes);
}

/**
 * The events, or nanoseconds, that samples stand for. In a comparison it is for one run.
 * @param {number} side
 * @param {number} samples
 */
export function amountOf(side, samples) {
  const runs = isComparison ? (verdicts?.runs?.[side] ?? profiles[side].runs.length) : 1;
  return (samples * (weights[side].event.count || 1)) / (runs || 1);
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
  return showsAmounts() ? formatAmount(value, weights[0].event.unit) : formatShare(value);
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
  if (outer.some((id) => frames[id].kind === "group") || isFiltered()) return [];
  const application = outer.find((id) => frames[id].kind === "application");
  /** @type {Map<number, Cost>} */
  const costs = new Map();
  profiles.forEach((profile, side) => {
    const columns = [...chosenColumns(side).entries()].flatMap(([at, is]) => (is ? [at] : []));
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
