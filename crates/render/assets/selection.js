// The selection: the samples that have the chosen event, time, values and ends of stacks. Every figure
// on the page is a sum of these.

import { dimensions, samplesOfEvent, sumsByValue, timelines, valuesChoosing } from "./cells.js";
import { NONE, endOf, frameOf, parentOf, profiles } from "./data.js";
import { eventKeys, functionOfKey, stackOfKeys } from "./names.js";
import { FILTERS, SELECTION, VALUE_CHOICES, derived, state, valueChoices } from "./state.js";

/**
 * @typedef {import("./cells.js").Series} Series
 *
 * One side's samples.
 * @typedef {object} Weights
 * @property {Float64Array} bySampledStack For each sampled stack, its samples.
 * @property {Float64Array} own For each stack, the samples that end there.
 * @property {Float64Array} total For each stack, its own samples and those of all that extend it.
 * @property {number} whole All samples of the event.
 * @property {number} selected The selected samples, with any that a threshold left out.
 * @property {import("./data.js").SampledEvent} event
 */

export const chosenEvent = derived(["event"], () => eventKeys.indexOf(state.event));

export const chosenRange = derived(["range"], () => {
  const [from, to] = state.range.split("..").map(Number);
  return from < to ? /** @type {[number, number]} */ ([from, to]) : undefined;
});

/** The stack that the selected ones begin with, or NONE if this page has no such stack. */
export const zoomedStack = derived(["zoom"], () => stackOfKeys(state.zoom));

export function isZoomed() {
  return state.zoom.length + state.ends.length > 0;
}

/** Whether a time or any dimension's values are chosen. */
export function isFiltered() {
  return state.range !== "" || VALUE_CHOICES.some((choice) => state[choice].length > 0);
}

/** For each side and sampled stack, 1 if it begins and ends as chosen. */
export const sampledInZoom = derived(["zoom", "ends"], () => {
  const [first, ends] = [zoomedStack(), state.ends.map(functionOfKey)];
  const last = first === NONE ? NONE : endOf[first];
  const isInZoom = (/** @type {number} */ stack) => {
    if (stack < first || stack >= last) return 0;
    for (let at = 0; at < ends.length; at++, stack = parentOf[stack]) {
      if (frameOf[stack] !== ends[at]) return 0;
    }
    return 1;
  };
  return timelines.map(({ stackOf }) => stackOf.map(isInZoom));
});

/** For each side and slice, 1 if it is chosen. As in `time:`, a slice goes by its middle. */
export const slicesInRange = derived(["range"], () => {
  const [from, to] = chosenRange() ?? [-Infinity, Infinity];
  return timelines.map(({ slices }) => {
    const middles = slices.map(([start, end]) => (start + end) / 2);
    const areChosen = middles.map((middle) => Number(middle >= from && middle < to));
    return Uint8Array.from(slices.length > 0 ? areChosen : [1]);
  });
});

const valueTests = derived(VALUE_CHOICES, () =>
  dimensions.flatMap((dimension) => {
    const [only, without] = valueChoices(dimension.key).map((choice) => new Set(state[choice]));
    const passes = (/** @type {string | undefined} */ value) => {
      const choosing = value === undefined ? [] : valuesChoosing(dimension, value);
      const isIn = (/** @type {Set<string>} */ list) => choosing.some((one) => list.has(one));
      return (only.size === 0 || isIn(only)) && !isIn(without);
    };
    return only.size + without.size > 0 ? [{ key: dimension.key, passes }] : [];
  }),
);

/**
 * Whether the choices of the dimension `key` keep its `value`.
 * @param {string} key
 * @param {string} value
 */
export function isValueKept(key, value) {
  return valueTests().every((test) => test.key !== key || test.passes(value));
}

/**
 * The series of `event` that have the chosen values.
 * @param {number} side
 * @param {{ event?: number, ignored?: string }} options A list from which a dimension's values are
 *   chosen has that dimension `ignored`, and follows all other choices.
 */
export function chosenSeries(side, { event = chosenEvent(), ignored } = {}) {
  const tests = valueTests().filter(({ key }) => key !== ignored);
  return timelines[side].series.filter(
    (series) =>
      series.event === event && tests.every(({ key, passes }) => passes(series.values[key])),
  );
}

/** For each series, its samples in the chosen time and stacks. */
const seriesSums = derived(["range", "zoom", "ends"], () => {
  /** @type {Map<Series, number>} */
  const sums = new Map();
  timelines.forEach(({ series }, side) => {
    const [inZoom, inRange] = [sampledInZoom()[side], slicesInRange()[side]];
    for (const one of series) {
      const { sampled, slices, counts } = one;
      let sum = 0;
      for (let cell = 0; cell < counts.length; cell++) {
        sum += counts[cell] * inZoom[sampled[cell]] * inRange[slices[cell]];
      }
      sums.set(one, sum);
    }
  });
  return sums;
});

/** @param {Series} series */
export function selectedIn(series) {
  return seriesSums().get(series) ?? 0;
}

/**
 * The values of the dimension `key` that have selected samples.
 * @param {string} key
 */
export function selectedValues(key) {
  const series = profiles.flatMap((_, side) => chosenSeries(side));
  return [...sumsByValue(series.filter(selectedIn), key, selectedIn).keys()];
}

/**
 * For each sampled stack, the samples that `series` have in the chosen time.
 * @param {number} side
 * @param {Series[]} series
 */
function samplesInRange(side, series) {
  const [sums, inRange] = [new Float64Array(timelines[side].stackOf.length), slicesInRange()[side]];
  for (const { sampled, slices, counts } of series) {
    for (let cell = 0; cell < counts.length; cell++) {
      sums[sampled[cell]] += counts[cell] * inRange[slices[cell]];
    }
  }
  return sums;
}

/**
 * @param {Float64Array} bySampledStack
 * @param {number} side
 */
function weighZoomed(bySampledStack, side) {
  const inZoom = sampledInZoom()[side];
  return weigh(
    bySampledStack.map((samples, at) => samples * inZoom[at]),
    side,
  );
}

const filteredSamples = derived(FILTERS, () =>
  profiles.map((_, side) => samplesInRange(side, chosenSeries(side))),
);

/** What the selection would be without its zoom. */
export const unzoomedWeights = derived(FILTERS, () => filteredSamples().map(weigh));

/** The selection of each side. */
export const weights = derived(SELECTION, () =>
  isZoomed() ? filteredSamples().map(weighZoomed) : unzoomedWeights(),
);

/**
 * The part of one side's selection that lies in the series which pass `test`.
 * @param {number} side
 * @param {(series: Series) => boolean} test
 */
export function partOfSelection(side, test) {
  const { own, total } = weighZoomed(samplesInRange(side, chosenSeries(side).filter(test)), side);
  return { own, total };
}

/**
 * @param {Float64Array} bySampledStack
 * @param {number} side
 * @returns {Weights}
 */
function weigh(bySampledStack, side) {
  const [{ stackOf }, own] = [timelines[side], new Float64Array(parentOf.length)];
  for (let at = 0; at < stackOf.length; at++) own[stackOf[at]] += bySampledStack[at];
  const belowThreshold = own[0];
  own[0] = 0;
  const total = own.slice();
  for (let stack = total.length - 1; stack > 0; stack--) total[parentOf[stack]] += total[stack];
  const whole = samplesOfEvent(side, chosenEvent());
  const selected = isFiltered() || isZoomed() ? total[0] + belowThreshold : whole;
  const event = profiles[side].events[chosenEvent()];
  return { bySampledStack, own, total, whole, selected, event };
}

export const NO_SAMPLES = "No samples have all that is chosen. Remove a choice at the top.";
