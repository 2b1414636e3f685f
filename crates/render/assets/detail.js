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
  weights,
} from "./costs.js";
import {
  SIDE_NAMES,
  frames,
  hasArcs,
  hasStacks,
  imageOf,
  isCode,
  isComparison,
  profiles,
} from "./data.js";
import { byId, element } from "./dom.js";
import { formatAmount, formatMany, formatShare } from "./format.js";
import { ListingView } from "./listing.js";
import { NONE, SCOPE, choose, state, watch } from "./state.js";
import { Table } from "./table.js";
import { describeEstimate, estimateOf } from "./verdicts.js";

export function setUpDetail() {
  watch([...SCOPE, "selected"], describeSelected);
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
    for (const view of views) view.measure();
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
  const [{ event }] = weights;
  const figures = [formatMany(samples[0], "sample")];
  if (event.count > 1) figures.push(formatAmount(amountOf(0, samples[0]), event.unit));
  return `${formatShare(shareOf(0, samples[0]))} (${figures.join(", ")})`;
}

function describeSelected() {
  const { selected } = state;
  byId("detail-name").textContent = frames[selected]?.name ?? "No function is selected";
  byId("detail-image").textContent = byId("detail-costs").textContent = "";
  if (selected === NONE) return;
  byId("detail-image").textContent = imageOf(selected)?.name ?? "";
  const { own, total } = costOfFrames((frame) => frame === selected);
  const facts = [`Self ${describeSamples(own)}`];
  const estimate = estimateOf(selected, "own");
  if (estimate) facts.push(describeEstimate(estimate));
  if (hasStacks) facts.push(`total ${describeSamples(total)}`);
  byId("detail-costs").textContent = facts.join(" · ");
}

function setUpNeighbours() {
  if (hasArcs) {
    const note = "From call arcs: a recursion counts several times in one sample.";
    byId("calls").append(element("p", { class: "note" }, note));
  }
  const unrecorded = !hasArcs && !hasStacks && "Not recorded: use operf --callgraph.";
  for (const role of /** @type {const} */ (["caller", "callee"])) {
    const title = role === "caller" ? "Called by" : "Calls";
    const costs = costColumns("total", "Total", (id) => (role === "caller" ? state.selected : id));
    const table = new Table(title, [...costs, ...frameColumns(title)], {
      open: (frame) => isCode(frame) && choose({ selected: frame }),
    });
    byId("calls").append(table.root);
    watch([...SCOPE, "selected", "detail"], () => {
      if (state.detail !== "calls") return;
      table.show(neighbours(state.selected, role), unrecorded || `No ${role} was sampled.`);
    });
  }
}
