// Which changes of a comparison are more than noise. Only those get a colour.

import { amountOf, changeOf, measure } from "./costs.js";
import { isCode, verdicts } from "./data.js";
import { formatAmount } from "./format.js";
import { isFiltered, isZoomed, weights } from "./selection.js";

/** The standard deviations of sampling that a change must exceed where there is no verdict on it. */
const BEYOND_SAMPLING = 3;
/** An amount is unchanged if its interval holds 0, and reaches no further than this share of it. */
const NARROW_INTERVAL = 0.1;

/**
 * What `opreport --changes` says of a function. That is of all samples, so a selection has none.
 * @param {number} frame
 * @param {"own" | "total"} part
 */
export function estimateOf(frame, part) {
  return isZoomed() || isFiltered() ? undefined : verdicts?.[part]?.[frame];
}

/** @param {import("./data.js").Estimate} estimate */
export function verdictOf({ verdict, before, low, high }) {
  const isNarrow = Math.max(-low, high) <= NARROW_INTERVAL * before;
  return verdict === "unclear" && isNarrow ? "unchanged" : verdict;
}

/**
 * The estimate that says most about a function: that of its total, unless only its own cost changed
 * clearly.
 * @param {number} frame
 */
export function leadingEstimate(frame) {
  const estimates = [estimateOf(frame, "total"), estimateOf(frame, "own")].filter((one) => !!one);
  return estimates.find(({ verdict }) => verdict !== "unclear") ?? estimates.at(0);
}

/**
 * How much a function's change deserves a look. A change counts by its size and by its share of the
 * function's cost, so the callers that merely pass it on come after the function that tripled.
 * @param {import("./costs.js").Cost} cost
 */
export function weightOfChange({ id, own, total }) {
  const weighed = (/** @type {number[]} */ samples) =>
    changeOf(samples) ** 2 / (Math.max(measure(0, samples[0]), measure(1, samples[1])) || 1);
  // A function comes before a caller with the very same figures.
  const weight = Math.max(weighed(own), 0.999 * weighed(total));
  const isClear = (leadingEstimate(id)?.verdict ?? "unclear") !== "unclear";
  // Those without a verdict keep their order, below all with one.
  return isClear ? weight : -1 / weight;
}

/**
 * 1 if `samples` grew, -1 if they shrank, and 0 if that is within noise. They are all of the cost of
 * `frame`, or a part of it, and go by the total's verdict if `frame` is no function.
 * @param {number} frame
 * @param {"own" | "total"} part
 * @param {number[]} samples
 */
export function clearChange(frame, part, samples) {
  const [before, after] = samples.map((count, side) => amountOf(side, count));
  const direction = Math.sign(after - before);
  if (direction !== Math.sign(changeOf(samples))) return 0;
  if (verdicts?.whole) {
    // A function's own cost is a part of its total.
    const estimates = isCode(frame)
      ? [verdicts[part]?.[frame], verdicts.own?.[frame]]
      : [verdicts.whole];
    const estimate = estimates.find(
      (other) => other?.verdict === (direction > 0 ? "slower" : "faster"),
    );
    if (!estimate) return 0;
    if (Math.abs(after - before) >= 0.99 * Math.abs(estimate.after - estimate.before))
      return direction;
  }
  const noise = Math.hypot(...samples.map((count, side) => amountOf(side, Math.sqrt(count))));
  return Math.abs(after - before) > BEYOND_SAMPLING * noise ? direction : 0;
}

/** @param {import("./data.js").Estimate} estimate */
export function describeEstimate(estimate) {
  const [from, to] = [estimate.low, estimate.high].map(
    (end) => (end < 0 ? "−" : "+") + formatAmount(Math.abs(end), weights()[0].event.unit),
  );
  const [verdict, runs] = [verdictOf(estimate), estimate.runs_to_settle];
  const cure = verdict === "unclear" && runs ? `; about ${runs} runs a side would settle it` : "";
  return `${verdict} (95% interval ${from} to ${to}${cure})`;
}

/** The verdict on the total, and what it rests on. */
export function describeVerdicts() {
  if (!verdicts?.whole) return `No verdicts: ${verdicts?.refusal}`;
  if (isZoomed() || isFiltered()) return "Verdicts are only for all samples together.";
  const basis = verdicts.has_spread
    ? `Amounts are the means of ${verdicts.runs?.join(" and ")} runs.`
    : "With one run a side, the spread between runs is only assumed: use operf --repeat.";
  return `The total: ${describeEstimate(verdicts.whole)}. ${basis}`;
}
