// The time that the page covers, the part of it that the timeline shows, and how times are written.

import { timelines } from "./cells.js";
import { packedCells } from "./data.js";
import { formatAmount } from "./format.js";
import { chosenRange } from "./selection.js";
import { derived, state } from "./state.js";

/** From this many seconds on, times are those of the clock. */
const LONG_RUN = 120;
/** A range is magnified if the run is this many times as long. */
const SHORT_RANGE = 10;
/** A magnified range has so many times its length on either side. */
const SURROUNDINGS = 2;

export const originMs = packedCells[0].origin_ms;
/** The first and the last second, counted from the start of the earliest run. */
export const extent = packedCells[0].covered ?? [0, 0];
export const isLongRun = extent[1] - extent[0] >= LONG_RUN;

export function canMagnify() {
  const [from, to] = chosenRange() ?? extent;
  return SHORT_RANGE * (to - from) < extent[1] - extent[0] && to > extent[0] && from < extent[1];
}

/** The first and the last second that the timeline shows. */
export const shownSpan = derived(["range", "span"], () => {
  if (!canMagnify() || state.span === "run") return extent;
  const [from, to] = chosenRange() ?? extent;
  const length = (to - from) * (1 + 2 * SURROUNDINGS);
  const start = from - SURROUNDINGS * (to - from);
  const first = Math.max(extent[0], Math.min(start, extent[1] - length));
  return [first, first + length];
});

/**
 * The range of whole slices that is nearest to the given one. It has at least one slice.
 * @param {number} from
 * @param {number} to
 * @returns {[number, number]}
 */
export function inWholeSlices(from, to) {
  const sliceAt = (/** @type {number} */ time) =>
    timelines[0].slices.find(([start, end]) => start <= time && time < end);
  const [first, last] = [from, to].map((time) => {
    const [start, end] = sliceAt(time) ?? [time, time];
    return time < (start + end) / 2 ? start : end;
  });
  return first < last ? [first, last] : (sliceAt((from + to) / 2) ?? [from, to]);
}

/**
 * The value of the choice `range`, which is widened to whole milliseconds.
 * @param {number[]} seconds
 */
export function rangeChoice([from, to]) {
  const ends = [Math.floor(1000 * from + 1e-6), Math.ceil(1000 * to - 1e-6)];
  return ends.map((ms) => (ms / 1000).toFixed(3)).join("..");
}

/**
 * @param {number} seconds
 * @param {number} decimals At most 3.
 */
export function formatMoment(seconds, decimals) {
  if (!isLongRun) return `${seconds.toFixed(decimals)} s`;
  const time = new Date(Math.round(originMs + 1000 * seconds));
  const day = extent[1] - extent[0] > 86400 ? `${time.getMonth() + 1}/${time.getDate()} ` : "";
  const fraction = (time.getMilliseconds() / 1000).toFixed(3).slice(1, 2 + decimals);
  return day + time.toLocaleTimeString("en-GB") + (decimals > 0 ? fraction : "");
}

/** @param {number[]} range */
export function describeRange([from, to]) {
  const length = formatAmount(Math.round(1e9 * (to - from)), "nanoseconds");
  return `${length} from ${formatMoment(from, 3)}`;
}
