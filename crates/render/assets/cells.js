// The samples by stack, time and labels, and the dimensions by which the reader can choose them.

import { isComparison, labels, packedCells, profiles } from "./data.js";

/**
 * The cells of one column that have the same labels.
 * @typedef {object} Series
 * @property {number} event
 * @property {number} column
 * @property {import("./data.js").Labels} values Its labels, and its column's ids.
 * @property {Int32Array} sampled The index of each cell's sampled stack.
 * @property {Int32Array} slices The index of each cell's slice.
 * @property {Float64Array} counts
 * @property {number} total
 */

/** The ids that operf can keep apart. They differ between runs, so a comparison has none. */
export const ID_KEYS = isComparison ? [] : /** @type {const} */ (["tgid", "tid", "cpu"]);
const ID_PLURALS = { tgid: "process ids", tid: "thread ids", cpu: "CPUs" };

/** @type {import("./data.js").Label[]} */
export const dimensions = [
  ...labels,
  ...ID_KEYS.map((key) => ({ key, plural: ID_PLURALS[key], has_paths: false })),
];

export const timelines = packedCells.map(({ slices, sampled_stacks, series }, side) => {
  /** For each sampled stack, its stack in the document's table. */
  const stackOf = new Int32Array(sampled_stacks.stack_step);
  for (let at = 1; at < stackOf.length; at++) stackOf[at] += stackOf[at - 1];
  const sliceCount = slices.length || 1;
  const unpacked = series.map(({ column, labels: values, cells }) => {
    const [length, ids] = [cells.length / 2, profiles[side].columns[column]];
    for (const key of ID_KEYS) values[key] = ids[key]?.toString();
    /** @type {Series} */
    const all = {
      event: ids.event,
      column,
      values,
      sampled: new Int32Array(length),
      slices: new Int32Array(length),
      counts: new Float64Array(length),
      total: 0,
    };
    for (let cell = 0, sampled = 0; cell < length; cell++) {
      all.sampled[cell] = sampled += cells[2 * cell];
      all.slices[cell] = cells[2 * cell + 1] % sliceCount;
      all.total += all.counts[cell] = Math.floor(cells[2 * cell + 1] / sliceCount) + 1;
    }
    return all;
  });
  return { slices, stackOf, series: unpacked };
});

export const allSeries = timelines.flatMap(({ series }) => series);

/**
 * Adds up an amount of each series by its value of `key`, the largest sum first.
 * @param {Series[]} series
 * @param {string} key
 * @param {(series: Series) => number} amountIn
 */
export function sumsByValue(series, key, amountIn) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const one of series) {
    const value = one.values[key];
    if (value !== undefined) sums.set(value, (sums.get(value) ?? 0) + amountIn(one));
  }
  return new Map([...sums].sort((a, b) => b[1] - a[1]));
}

/**
 * `value` and, as in a specification, the paths above it that would choose it too.
 * @param {import("./data.js").Label} dimension
 * @param {string} value
 */
export function valuesChoosing({ has_paths }, value) {
  if (!has_paths) return [value];
  const above = [...value.matchAll(/\//g)].map(({ index }) => value.slice(0, index || 1));
  return [...new Set([value, ...above])];
}

/**
 * All samples of an event on one side, with those that a threshold left out.
 * @param {number} side
 * @param {number} event
 */
export function samplesOfEvent(side, event) {
  const columns = profiles[side].columns.filter((column) => column.event === event);
  return columns.reduce((sum, { total }) => sum + total, 0);
}
