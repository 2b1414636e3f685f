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
import { frames, hasArcs, hasStacks, imageOf, isCode, isComparison, profiles } from "./data.js";
import { byId, element } from "./dom.js";
import { formatAmount, formatMany, formatShare } from "./format.js";
import { ListingView } from "./listing.js";
import { NONE, SCOPE, choose, state, watch } from "./state.js";
import { Table } from "./table.js";

export function setUpDetail() {
  watch([...SCOPE, "selected", "detail"], describeSelected);
  setUpNeighbours();
  for (const kind of /** @type {const} */ (["source", "assembly"])) {
    const views = profiles.map((_, side) => new ListingView(side, kind));
    byId(kind).append(...views.map(({ root }) => root));
    watch(["event", "selected", "detail", "enlarged"], () => {
      if (state.detail === kind) views.forEach((view) => view.refresh());
    });
  }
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
  if (selected === NONE) return;
  byId("detail-name").textContent = frames[selected].name;
  byId("detail-image").textContent = imageOf(selected)?.name ?? "";
  const { own, total } = costOfFrames((frame) => frame === selected);
  const facts = [`Self ${describeSamples(own)}`];
  if (hasStacks) facts.push(`total ${describeSamples(total)}`);
  if (state.detail !== "calls" && (state.zoom > 0 || state.task !== NONE)) {
    facts.push("the lines below count all stacks of all tasks");
  }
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
    const table = new Table(title, [...costColumns("total", "Total"), ...frameColumns(title)], {
      open: (frame) => isCode(frame) && choose({ selected: frame }),
    });
    byId("calls").append(table.root);
    watch([...SCOPE, "selected", "detail"], () => {
      if (state.detail !== "calls") return;
      table.show(neighbours(state.selected, role), unrecorded || `No ${role} was sampled.`);
    });
  }
}
