// The samples by stack, time and labels, and which of them the reader has chosen.

import { labels, packedCells, profiles } from "./data.js";
import { LABEL_CHOICES, NONE, labelChoice, state } from "./state.js";

/**
 * The cells of one column that have the same labels.
 * @typedef {object} Series
 * @property {number} column
 * @property {import("./data.js").Labels} labels
 * @property {Int32Array} sampled The index of each cell's sampled stack.
 * @property {Int32Array} slices The index of each cell's slice.
 * @property {Float64Array} counts
 */

export const timelines = packedCells.map(({ origin_ms, slices, sampled_stacks, series }) => {
  /** For each sampled stack, its stack in the document's table. */
  const stackOf = new Int32Array(sampled_stacks.stack_step);
  for (let at = 1; at < stackOf.length; at++) stackOf[at] += stackOf[at - 1];
  const sliceCount = slices.length || 1;
  const unpacked = series.map(({ column, labels, cells }) => {
    const length = cells.length / 2;
    /** @type {Series} */
    const all = {
      column,
      labels,
      sampled: new Int32Array(length),
      slices: new Int32Array(length),
      counts: new Float64Array(length),
    };
    for (let cell = 0, sampled = 0; cell < length; cell++) {
      all.sampled[cell] = sampled += cells[2 * cell];
      all.slices[cell] = cells[2 * cell + 1] % sliceCount;
      all.counts[cell] = Math.floor(cells[2 * cell + 1] / sliceCount) + 1;
    }
    return all;
  });
  return { originMs: origin_ms, slices, stackOf, series: unpacked };
});

/** @param {import("./data.js").SampleColumn} column */
export function taskName({ tgid, tid, cpu }) {
  const ids = Object.entries({ process: tgid, thread: tid, CPU: cpu });
  const known = ids.filter(([, id]) => id !== null).map((pair) => pair.join(" "));
  return known.join(", ");
}

/** The threads or CPUs that were recorded apart. A comparison has none: ids differ between runs. */
export const tasks =
  profiles.length > 1 ? [] : [...new Set(profiles[0].columns.map(taskName))].filter(Boolean);

/**
 * For each column of a side, whether it is of the chosen event and task.
 * @param {number} side
 */
export function chosenColumns(side) {
  return profiles[side].columns.map(
    (column) =>
      column.event === state.event &&
      (state.task === NONE || taskName(column) === tasks[state.task]),
  );
}

/**
 * The chosen values of the label `key`.
 * @param {string} key
 * @returns {string[]} None stands for all.
 */
export function chosenValues(key) {
  return JSON.parse(state[labelChoice(key)] || "[]");
}

/** The labels of which only some values are chosen. */
export function chosenLabels() {
  return labels.filter(({ key }) => state[labelChoice(key)] !== "");
}

/**
 * The choice in which `value` has joined the chosen values of `key`, or left them.
 * @param {string} key
 * @param {string} value
 */
export function withToggled(key, value) {
  const values = new Set(chosenValues(key));
  if (!values.delete(value)) values.add(value);
  return { [labelChoice(key)]: values.size > 0 ? JSON.stringify([...values]) : "" };
}

/** @returns {[number, number] | undefined} */
export function chosenRange() {
  const [from, to] = state.range.split("..").map(Number);
  return from < to ? [from, to] : undefined;
}

/**
 * The series of the chosen event and task that have chosen values for each of `filters`.
 * @param {number} side
 * @param {import("./data.js").Label[]} filters
 */
export function chosenSeries(side, filters = chosenLabels()) {
  const columns = chosenColumns(side);
  let series = timelines[side].series.filter(({ column }) => columns[column]);
  for (const { key, has_paths } of filters) {
    const values = chosenValues(key);
    // As in a specification, a path includes those below it.
    const prefixes = has_paths ? values.map((path) => path.replace(/\/?$/, "/")) : [];
    series = series.filter(
      ({ labels: { [key]: value } }) =>
        value !== undefined &&
        (values.includes(value) || prefixes.some((path) => value.startsWith(path))),
    );
  }
  return series;
}

/**
 * The chosen samples of each sampled stack. As in `time:`, a slice goes by its middle.
 * @param {number} side
 */
export function chosenSamples(side) {
  const { slices: times, stackOf } = timelines[side];
  const [from, to] = chosenRange() ?? [-Infinity, Infinity];
  const isOutside = Uint8Array.from({ length: times.length || 1 }, (_, slice) => {
    const middle = times.length > 0 ? (times[slice][0] + times[slice][1]) / 2 : from;
    return Number(middle < from || middle >= to);
  });
  const sums = new Float64Array(stackOf.length);
  for (const { sampled, slices, counts } of chosenSeries(side)) {
    for (let cell = 0; cell < sampled.length; cell++) {
      if (!isOutside[slices[cell]]) sums[sampled[cell]] += counts[cell];
    }
  }
  return sums;
}

/** Whether a time or a label's value is chosen. */
export function isFiltered() {
  return state.range !== "" || LABEL_CHOICES.some((choice) => state[choice] !== "");
}

/**
 * The values of `key` in the chosen event and task on any side, those with the most samples first.
 * @param {string} key
 * @returns {[string, number][]}
 */
export function valuesOf(key) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const { labels, counts } of profiles.flatMap((_, side) => chosenSeries(side, []))) {
    const value = labels[key];
    if (value === undefined) continue;
    let sum = sums.get(value) ?? 0;
    for (const count of counts) sum += count;
    sums.set(value, sum);
  }
  return [...sums].sort((a, b) => b[1] - a[1]);
}
