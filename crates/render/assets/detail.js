// The selected function: its costs, its callers and callees, and its listings.

import { costColumns, formatChange, frameColumns } from "./columns.js";
import {
  amountOf,
  changeOf,
  costOfFrames,
  formatMeasure,
  measure,
  neighbours,
  shareOf,
} from "./costs.js";
import { NONE, SIDE_NAMES, frames, hasArcs, hasStacks, imageOf } from "./data.js";
import { isComparison, profiles } from "./data.js";
import { byId, element } from "./dom.js";
import { formatAmount, formatCount, formatMany, formatShare } from "./format.js";
import { selectFunction, selectedFunction } from "./functions.js";
import { ListingView } from "./listing.js";
import { nameInKey } from "./names.js";
import { isZoomed, unzoomedWeights, weights } from "./selection.js";
import { SCOPE, state, watch } from "./state.js";
import { Table } from "./table.js";
import { describeEstimate, estimateOf } from "./verdicts.js";

export function setUpDetail() {
  watch([...SCOPE, "selected"], () => {
    const frame = selectedFunction();
    const absent = state.selected === "" ? "No function is selected" : nameInKey(state.selected);
    byId("detail-name").textContent = frames[frame]?.name ?? absent;
    byId("detail-image").textContent = frame === NONE ? "" : (imageOf(frame)?.name ?? "");
    byId("detail-costs").textContent = describeFunction(frame);
  });
  setUpNeighbours();
  setUpListings("source");
  setUpListings("assembly");
}

/** @param {"source" | "assembly"} kind */
function setUpListings(kind) {
  const views = profiles.map((_, side) => new ListingView(side, kind));
  const note = element("p", { class: "note" });
  byId(kind).append(note, element("div", { class: "sides" }, ...views.map(({ root }) => root)));
  watch([...SCOPE, "selected", "detail", "enlarged"], () => {
    if (state.detail !== kind) return;
    for (const view of views) view.measure(selectedFunction());
    // After a rebuild the earlier side has no lines, and the later one gets all the room.
    const empty = views.findIndex(({ absence }) => absence !== undefined);
    const hidden = views.length > 1 ? empty : NONE;
    note.textContent = hidden === NONE ? "" : `${SIDE_NAMES[hidden]}: ${views[hidden].absence}`;
    const fullBars = [0, 1].map((part) =>
      Math.max(...views.map(({ cost }, side) => measure(side, cost[part]))),
    );
    views.forEach((view, side) => (view.root.hidden = side === hidden));
    for (const view of views) view.show(fullBars);
  });
}

/**
 * Describes samples in words: their share, number and amount, or how they changed.
 * @param {number[]} samples
 */
export function describeSamples(samples) {
  if (isComparison) {
    const [before, after] = samples.map((count, side) => formatMeasure(measure(side, count)));
    return `${before} → ${after} (${formatChange(changeOf(samples))})`;
  }
  if (samples[0] === 0) return "0";
  const [{ event }] = weights();
  const figures = [formatMany(samples[0], "sample")];
  if (event.count > 1) figures.push(formatAmount(amountOf(0, samples[0]), event.unit));
  return `${formatShare(shareOf(0, samples[0]))} (${figures.join(", ")})`;
}

/** @param {number} frame */
function describeFunction(frame) {
  if (frame === NONE) return state.selected === "" ? "" : "This recording has no samples of it.";
  const cost = costOfFrames((other) => other === frame);
  /** @type {(title: string, part: "own" | "total") => string} */
  const describePart = (title, part) => {
    const estimate = estimateOf(frame, part);
    const verdict = estimate ? `, ${describeEstimate(estimate)}` : "";
    return `${title} ${describeSamples(cost[part])}${verdict}`;
  };
  const facts = [describePart("Self", "own")];
  if (hasStacks) facts.push(describePart("total", "total"));
  if (!cost.total.some(Boolean)) facts.splice(0, 2, "No selected sample has it on its stack");
  const unzoomed = isZoomed() ? costOfFrames((id) => id === frame, unzoomedWeights()) : cost;
  if (String(unzoomed.total) !== String(cost.total)) {
    const [own, total] = [unzoomed.own, unzoomed.total].map((n) => n.map(formatCount).join(" → "));
    facts.push(`without the zoom: self ${own}, total ${total} samples`);
  }
  return facts.join(" · ");
}

function setUpNeighbours() {
  if (hasArcs) {
    const note = "From call arcs: a recursion counts several times in one sample.";
    byId("calls").append(element("p", { class: "note" }, note));
  }
  for (const role of /** @type {const} */ (["caller", "callee"])) {
    const title = role === "caller" ? "Called by" : "Calls";
    const judged = (/** @type {number} */ id) => (role === "caller" ? selectedFunction() : id);
    const columns = [...costColumns("total", "Total", judged), ...frameColumns(title)];
    const table = new Table(title, columns, { open: selectFunction });
    byId("calls").append(table.root);
    watch([...SCOPE, "selected", "detail", "tables"], () => {
      if (state.detail !== "calls") return;
      const found = neighbours(selectedFunction(), role);
      if (typeof found === "string") table.show([], found);
      else table.show(found, `No ${role} is in the selection.`);
    });
  }
}
