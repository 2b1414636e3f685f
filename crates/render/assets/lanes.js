// The timeline's figures: for each thread name, activity and column of pixels, the samples a second.

import { sumsByValue, timelines } from "./cells.js";
import { shownSpan } from "./moments.js";
import { chosenEvent, chosenSeries, isValueKept, sampledInZoom } from "./selection.js";
import { derived } from "./state.js";
import { ACTIVITIES, IDLE_ACTIVITIES, activityOf, recordedActivities } from "./waits.js";

/**
 * @typedef {object} Lane
 * @property {(Float64Array | undefined)[]} rates For each activity that it has, the rate in each column.
 * @property {number} scale The rate that fills it.
 */

/** The thread of each lane after the first. The busiest come first, whatever is chosen. */
export const laneThreads = derived(["event"], () => {
  const series = timelines[0].series.filter(({ event }) => event === chosenEvent());
  const busySamples = (/** @type {import("./cells.js").Series} */ one) =>
    IDLE_ACTIVITIES.includes(ACTIVITIES[activityOf(one)]) ? 0 : one.total;
  return [...sumsByValue(series, "thread", busySamples).keys()];
});

/**
 * How far across the shown span a time is, from 0 to 1.
 * @param {number} seconds
 */
export function acrossSpan(seconds) {
  const [first, last] = shownSpan();
  return Math.min(1, Math.max(0, (seconds - first) / (last - first)));
}

/**
 * A lane for the chosen threads together, and one for each of `laneThreads`. Time and threads are
 * chosen from these, so they follow all other choices.
 * @param {number} width
 * @returns {Lane[]}
 */
export function measureLanes(width) {
  const [{ slices: times }, inZoom] = [timelines[0], sampledInZoom()[0]];
  const edges = times.map((slice) => slice.map((seconds) => width * acrossSpan(seconds)));
  /** @type {() => Lane} */
  const emptyLane = () => ({ rates: [], scale: 0 });
  const [sum, ofThread] = [emptyLane(), new Map(laneThreads().map((name) => [name, emptyLane()]))];
  /** @type {(lane: Lane, activity: number) => Float64Array} */
  const ratesOf = (lane, activity) => (lane.rates[activity] ??= new Float64Array(width + 2));

  const bySlice = new Float64Array(times.length);
  for (const series of chosenSeries(0, { ignored: "thread" })) {
    const { sampled, slices, counts, values } = series;
    for (let cell = 0; cell < counts.length; cell++) {
      bySlice[slices[cell]] += counts[cell] * inZoom[sampled[cell]];
    }
    const steps = ratesOf(ofThread.get(values.thread ?? "") ?? emptyLane(), activityOf(series));
    for (const slice of slices) {
      // The rate rises at a slice's start and falls at its end, each within a pixel.
      const rate = bySlice[slice] / (times[slice][1] - times[slice][0] || Infinity);
      bySlice[slice] = 0;
      for (let edge = 0; edge < 2 && rate > 0; edge++) {
        const [x, step] = [edges[slice][edge], edge === 0 ? rate : -rate];
        steps[Math.floor(x)] += step * (1 - (x % 1));
        steps[Math.floor(x) + 1] += step * (x % 1);
      }
    }
  }
  for (const [name, lane] of ofThread) {
    lane.rates.forEach((rates = new Float64Array(), activity) => {
      for (let x = 1; x < rates.length; x++) rates[x] += rates[x - 1];
      const sums = isValueKept("thread", name) ? ratesOf(sum, activity) : [];
      for (let x = 0; x < sums.length; x++) sums[x] += rates[x];
    });
  }

  const threads = [...ofThread.values()];
  for (const lane of [sum, ...threads]) {
    for (let x = 0; x < width; x++) lane.scale = Math.max(lane.scale, rateAt(lane, x));
  }
  // A thread's activities fill its lane. Otherwise the threads share one scale.
  const common = Math.max(0, ...threads.map(({ scale }) => scale));
  if (recordedActivities().length === 0) for (const lane of threads) lane.scale = common;
  return [sum, ...threads];
}

/** The running sums of the rates leave a remainder below this where there are no samples. */
export const NO_RATE = 1e-6;

/**
 * @param {Lane} lane
 * @param {number} x
 */
export function rateAt({ rates }, x) {
  const rate = rates.reduce((sum, ofActivity) => sum + (ofActivity?.[x] ?? 0), 0);
  return rate > NO_RATE ? rate : 0;
}
