// The samples by stack, time and owner, and which of them the reader has chosen.

import { packedCells, profiles } from "./data.js";
import { NONE, state } from "./state.js";

/**
 * @typedef {"thread" | "cgroup" | "state"} Facet
 * @typedef {Record<Facet, string | null> & { column: number }} Owner
 *
 * The cells of one column and one owner. An end is a stack together with the place of its sample.
 * @typedef {Owner & { ends: Int32Array, spans: Int32Array, counts: Float64Array }} Series
 */

/** @type {Facet[]} */
export const FACETS = ["thread", "cgroup", "state"];

export const timelines = packedCells.map(({ origin_ms, spans, ends, series }) => {
  const stackOf = new Int32Array(ends.length / 2);
  for (let end = 0, stack = 0; end < stackOf.length; end++) stackOf[end] = stack += ends[2 * end];
  const base = spans.length || 1;
  const unpacked = series.map(({ cells, ...owner }) => {
    const length = cells.length / 2;
    /** @type {Series} */
    const all = {
      ...owner,
      ends: new Int32Array(length),
      spans: new Int32Array(length),
      counts: new Float64Array(length),
    };
    for (let cell = 0, end = 0; cell < length; cell++) {
      all.ends[cell] = end += cells[2 * cell];
      all.spans[cell] = cells[2 * cell + 1] % base;
      all.counts[cell] = Math.floor(cells[2 * cell + 1] / base) + 1;
    }
    return all;
  });
  return { originMs: origin_ms, spans, stackOf, series: unpacked };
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
 * @param {Facet} facet
 * @returns {string[]} None stands for all.
 */
export function chosenNames(facet) {
  return state[facet] === "" ? [] : JSON.parse(state[facet]);
}

/**
 * The choice in which `name` has joined the chosen names, or left them.
 * @param {Facet} facet
 * @param {string} name
 */
export function withToggled(facet, name) {
  const names = new Set(chosenNames(facet));
  if (!names.delete(name)) names.add(name);
  return { [facet]: names.size > 0 ? JSON.stringify([...names]) : "" };
}

/** @returns {[number, number] | undefined} */
export function chosenRange() {
  const [from, to] = state.range.split("..").map(Number);
  return from < to ? [from, to] : undefined;
}

/**
 * The series of the chosen event and task whose names are chosen, going by `facets` alone.
 * @param {number} side
 * @param {Facet[]} facets
 */
export function chosenSeries(side, facets = FACETS) {
  const columns = chosenColumns(side);
  let series = timelines[side].series.filter(({ column }) => columns[column]);
  for (const facet of facets.filter((facet) => state[facet] !== "")) {
    const names = chosenNames(facet);
    // As in `cgroup:`, a group includes those below it.
    const prefixes = facet === "cgroup" ? names.map((path) => path.replace(/\/?$/, "/")) : [];
    series = series.filter(
      ({ [facet]: name }) =>
        name !== null && (names.includes(name) || prefixes.some((path) => name.startsWith(path))),
    );
  }
  return series;
}

/**
 * The chosen samples of each end. As in `time:`, a slice goes by its middle.
 * @param {number} side
 */
export function samplesByEnd(side) {
  const { spans: times, stackOf } = timelines[side];
  const [from, to] = chosenRange() ?? [-Infinity, Infinity];
  const isOutside = Uint8Array.from({ length: times.length || 1 }, (_, span) => {
    const middle = times.length > 0 ? (times[span][0] + times[span][1]) / 2 : from;
    return Number(middle < from || middle >= to);
  });
  const sums = new Float64Array(stackOf.length);
  for (const { ends, spans, counts } of chosenSeries(side)) {
    for (let cell = 0; cell < ends.length; cell++) {
      if (!isOutside[spans[cell]]) sums[ends[cell]] += counts[cell];
    }
  }
  return sums;
}

/** Whether a time or a name is chosen. */
export function isFiltered() {
  return state.range !== "" || FACETS.some((facet) => state[facet] !== "");
}

/**
 * The names that the chosen event and task have on any side, those with the most samples first.
 * @param {Facet} facet
 * @returns {[string, number][]}
 */
export function namesOf(facet) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const { [facet]: name, counts } of profiles.flatMap((_, side) => chosenSeries(side, []))) {
    if (name === null) continue;
    let sum = sums.get(name) ?? 0;
    for (const count of counts) sum += count;
    sums.set(name, sum);
  }
  return [...sums].sort((a, b) => b[1] - a[1]);
}
