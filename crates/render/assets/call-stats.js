// How many of the selected calls there were and how long they took, as `opreport --by=call` has it.

import { sumsByValue } from "./cells.js";
import { eventUnits, latencies, profiles } from "./data.js";
import { groupedBy } from "./format.js";
import { chosenSeries, sampledInZoom, selectedIn, slicesInRange } from "./selection.js";

/**
 * @typedef {import("./cells.js").Series} Series
 *
 * Times are in nanoseconds. Calls whose returns were not seen have none.
 * @typedef {object} CallStats
 * @property {number} calls
 * @property {number} errors
 * @property {number} total
 * @property {number} [median]
 * @property {number} [percentile99]
 * @property {number} [longest]
 */

export const [CALLS, CALL_TIME] = [eventUnits.indexOf("calls"), eventUnits.indexOf("call_time")];

/**
 * The series of both events of calls, whichever event is chosen.
 * @param {number} side
 * @param {string} [ignored]
 */
export function tracedSeries(side, ignored) {
  const series = [CALLS, CALL_TIME].flatMap((event) => chosenSeries(side, { event, ignored }));
  return series.filter(selectedIn);
}

/**
 * How many calls, and how many nanoseconds, one count of `series` is.
 * @param {number} side
 * @param {Series} series
 */
function worthOfCount(side, { event }) {
  return event === CALLS ? [1, 0] : [0, profiles[side].events[event].count];
}

/**
 * The calls and their time in each of `latencies`.
 * @param {number} side
 * @param {Series[]} series
 */
export function histogramOf(side, series) {
  const [calls, times] = [0, 1].map((part) =>
    sumsByValue(series, "latency", (one) => selectedIn(one) * worthOfCount(side, one)[part]),
  );
  return latencies.map((bucket) => ({
    ...bucket,
    calls: calls.get(bucket.value) ?? 0,
    time: times.get(bucket.value) ?? 0,
  }));
}

/** @param {{ start: number, end: number, calls: number, time: number }} bucket */
function meanWithin({ start, end, calls, time }) {
  return Math.max(start, Math.min(end - 1, Math.floor(time / calls)));
}

/**
 * A call is mostly alone with its slice and its labels, which tells its time better than its bucket.
 * @param {number} side
 * @param {Series[]} series
 * @param {import("./data.js").Bucket} bucket
 */
function longestIn(side, series, bucket) {
  const [inZoom, inRange] = [sampledInZoom()[side], slicesInRange()[side]];
  /** @type {Map<string, { calls: number, time: number }>} */
  const stamps = new Map();
  for (const one of series.filter(({ values }) => values.latency === bucket.value)) {
    const labels = JSON.stringify({ ...one.values, tgid: 0, tid: 0, cpu: 0 });
    const [calls, time] = worthOfCount(side, one);
    one.counts.forEach((count, cell) => {
      if (!inZoom[one.sampled[cell]] || !inRange[one.slices[cell]]) return;
      const stamp = `${one.slices[cell]} ${labels}`;
      const sum = stamps.get(stamp) ?? { calls: 0, time: 0 };
      stamps.set(stamp, { calls: sum.calls + count * calls, time: sum.time + count * time });
    });
  }
  const timed = [...stamps.values()].filter(({ calls }) => calls > 0);
  return timed.reduce((most, sum) => Math.max(most, meanWithin({ ...bucket, ...sum })), 0);
}

/**
 * @param {number} side
 * @param {Series[]} series
 * @returns {CallStats}
 */
function statsOf(side, series) {
  const stats = { calls: 0, errors: 0, total: 0 };
  for (const one of series) {
    const [calls, time] = worthOfCount(side, one).map((worth) => worth * selectedIn(one));
    stats.calls += calls;
    stats.errors += one.values.error === undefined ? 0 : calls;
    stats.total += time;
  }
  const buckets = histogramOf(side, series).filter(({ calls }) => calls > 0);
  if (buckets.length === 0) return stats;
  const timed = buckets.reduce((sum, { calls }) => sum + calls, 0);
  const [median, percentile99] = [50, 99].map((percent) => {
    let rest = Math.ceil((percent * timed) / 100);
    return meanWithin(buckets[buckets.findIndex(({ calls }) => (rest -= calls) <= 0)]);
  });
  const longest = longestIn(side, series, buckets[buckets.length - 1]);
  return { ...stats, median, percentile99, longest };
}

/**
 * The selected calls by their values of the label `key`.
 * @param {number} side
 * @param {string} key
 */
export function callStatsBy(side, key) {
  const labelled = tracedSeries(side).filter(({ values }) => values[key] !== undefined);
  const groups = [...groupedBy(labelled, ({ values }) => String(values[key]))];
  return new Map(groups.map(([value, series]) => [value, statsOf(side, series)]));
}
