// Which changes of a comparison are more than noise. Only those get a colour.

import { isFiltered } from "./cells.js";
import { amountOf, changeOf, weights } from "./costs.js";
import { isCode, verdicts } from "./data.js";
import { formatAmount } from "./format.js";
import { state } from "./state.js";

/** The standard deviations of sampling that a change must exceed where there is no verdict on it. */
const BEYOND_SAMPLING = 3;

/**
 * What `opreport --changes` says of a function. That is of all samples, so a selection has none.
 * @param {number} frame
 * @param {"own" | "total"} part
 */
export function estimateOf(frame, part) {
  return state.zoom === 0 && !isFiltered() ? verdicts?.[part]?.[frame] : undefined;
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
export function describeEstimate({ verdict, low, high, runs_to_settle: runs }) {
  const [from, to] = [low, high].map(
    (end) => (end < 0 ? "−" : "+") + formatAmount(Math.abs(end), weights[0].event.unit),
  );
  const cure = runs ? `; about ${runs} runs a side would settle it` : "";
  return `${verdict} (95% interval ${from} to ${to}${cure})`;
}

/** The verdict on the total, and what it rests on. */
export function describeVerdicts() {
  if (!verdicts?.whole) return `No verdicts: ${verdicts?.refusal}`;
  if (state.zoom > 0 || isFiltered()) return "Verdicts are only for all samples together.";
  const basis = verdicts.has_spread
    ? `Amounts are the means of ${verdicts.runs?.join(" and ")} runs.`
    : "With one run a side, the spread between runs is only assumed: use operf --repeat.";
  return `The total: ${describeEstimate(verdicts.whole)}. ${basis}`;
}
