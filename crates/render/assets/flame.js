// The flame graphs: pointing, zooming and searching, on both sides at once.

import { costOfFrames } from "./costs.js";
import { LATEST, NONE, SIDE_NAMES, depthOf, frameOf, frames, hasArcs, hasStacks } from "./data.js";
import { imageOf, isCode, isComparison, profiles } from "./data.js";
import { describeSamples } from "./detail.js";
import { button, byId, element, onKeys, showLegend } from "./dom.js";
import { FlameCanvas } from "./flame-canvas.js";
import { flameTree, zoomFor } from "./flame-tree.js";
import { abbreviate } from "./format.js";
import { foundFunctions, selectFunction, selectedFunction } from "./functions.js";
import { frameKey, nameInKey, stackKeys } from "./names.js";
import { activityShares, flameLegend } from "./palette.js";
import { NO_SAMPLES, isZoomed, weights } from "./selection.js";
import { SCOPE, SELECTION, choose, state, watch } from "./state.js";

/** How many of a zoomed stack's inner frames the trail names. */
const TRAIL_LENGTH = 3;
const TRUNK_SHARE = 0.95;

const graphs = profiles.map((_, side) => new FlameCanvas(side, evenOutHeights));
let restingStatus = "";

export function setUpFlameGraphs() {
  graphs.forEach((graph, side) => {
    const title = isComparison ? [element("h3", {}, SIDE_NAMES[side])] : [];
    byId("flame-graphs").append(element("div", { class: "side" }, ...title, graph.scroller));
    graph.scroller.ariaLabel = "Flame graph: move with the arrow keys, and zoom with Enter";
    listenToPointer(graph);
    listenToKeys(graph, side);
  });
  byId("invert").addEventListener("click", toggleInversion);
  watch(SELECTION, () => {
    const lack =
      `This session has ${hasArcs ? "only call arcs, not whole stacks" : "no stacks"}, so its ` +
      "functions are shown without callers. Record with operf --callgraph to see them.";
    const isEmpty = weights().every(({ total }) => total[0] === 0);
    byId("flame-note").textContent = isEmpty ? NO_SAMPLES : hasStacks ? "" : lack;
  });
  watch([...SCOPE, "search", "image"], highlight);
  watch([...SCOPE, "top"], () => {
    for (const graph of graphs) {
      // The nodes of an inverted tree are numbered anew each time.
      if (state.top === "hot") graph.cursor = NONE;
      graph.layOut();
    }
  });
  watch([...SELECTION, "top"], () => {
    showTrail();
    byId("invert").ariaPressed = String(state.top === "hot");
    const level = isZoomed() || state.top === "hot" ? 0 : endOfTrunk();
    for (const graph of graphs) graph.scrollToLevel(level);
  });
  watch(["selected", "search", "image", "theme"], () => {
    for (const graph of graphs) {
      const frame = flameTree().frameOf[graph.cursor] ?? 0;
      const isStale = isCode(frame) && frame !== selectedFunction();
      if (isStale) graph.cursor = NONE;
      graph.paint();
    }
  });
  watch([...SCOPE, "theme"], () => showLegend("flame-legend", flameLegend()));
}

/** Gives both graphs of a comparison the same height, so that they can scroll together. */
function evenOutHeights() {
  const levels = Math.max(...graphs.map((graph) => graph.levelCount));
  for (const graph of graphs) graph.makeRoom(levels);
}

export function toggleInversion() {
  for (const graph of graphs) graph.cursor = NONE;
  choose({ top: state.top === "hot" ? "callers" : "hot", overview: "flame" });
}

/**
 * Zooms to the heaviest call of the selected function. The inverted graph zooms to the function's own
 * samples instead, if it has any.
 */
export function zoomToSelected() {
  const frame = selectedFunction();
  const { own } = costOfFrames((other) => other === frame);
  if (state.top === "hot" && own.some(Boolean)) {
    return choose({ ends: [frameKey(frame)], overview: "flame" });
  }
  const heat = (/** @type {number} */ stack) =>
    weights().reduce((sum, { total }) => sum + (total[stack] ?? 0), 0);
  let heaviest = NONE;
  frameOf.forEach((other, stack) => {
    if (other === frame && heat(stack) > heat(heaviest)) heaviest = stack;
  });
  if (heaviest !== NONE) choose({ zoom: stackKeys(heaviest), overview: "flame" });
}

/** The deepest level that nearly all samples pass through. The frames above it say little. */
function endOfTrunk() {
  const { total } = weights()[LATEST];
  return depthOf[total.findLastIndex((samples) => samples > TRUNK_SHARE * total[0])] ?? 0;
}

/** @param {FlameCanvas} graph */
function listenToPointer(graph) {
  const { scroller } = graph;
  scroller.addEventListener("mousemove", (event) => showStatus(graph.stackAt(event)));
  scroller.addEventListener("mouseleave", () => showStatus(NONE));
  scroller.addEventListener("click", (event) => pointAt(graph.stackAt(event)));
  scroller.addEventListener("dblclick", (event) => zoomTo(graph.stackAt(event)));
  scroller.addEventListener("scroll", () => {
    for (const other of graphs) other.scroller.scrollTop = scroller.scrollTop;
  });
}

/**
 * @param {FlameCanvas} graph
 * @param {number} side
 */
function listenToKeys(graph, side) {
  const here = () =>
    graph.stacksNear(graph.cursor, 0).includes(graph.cursor) ? graph.cursor : flameTree().root;
  const go = (/** @type {number | undefined} */ stack) => {
    if (stack !== undefined && stack < flameTree().root) choose(zoomFor(stack));
    pointAt(stack ?? here());
    graph.reveal(here());
  };
  const sideways = (/** @type {number} */ step) => {
    const level = graph.stacksNear(here(), 0);
    go(level[level.indexOf(here()) + step]);
  };
  onKeys(graph.scroller, {
    ArrowLeft: () => sideways(-1),
    ArrowRight: () => sideways(1),
    ArrowUp: () => go(flameTree().parentOf[here()]),
    ArrowDown: () => {
      const [caller, total] = [here(), flameTree().totals[side]];
      const callees = graph
        .stacksNear(caller, 1)
        .filter((stack) => flameTree().parentOf[stack] === caller);
      go(callees.sort((a, b) => total[b] - total[a])[0]);
    },
    Enter: () => choose(zoomFor(here())),
  });
}

/** @param {number} stack */
function pointAt(stack) {
  if (stack === NONE) return;
  for (const graph of graphs) graph.cursor = stack;
  selectFunction(flameTree().frameOf[stack]);
  for (const graph of graphs) graph.paint();
  showStatus(stack);
}

/**
 * Zooms to `stack`, or out to its caller if the graph is zoomed to it already.
 * @param {number} stack
 */
function zoomTo(stack) {
  if (stack !== NONE)
    choose(zoomFor(stack === flameTree().root ? flameTree().parentOf[stack] : stack));
}

/** @param {number} stack */
function showStatus(stack) {
  const status = byId("flame-status");
  byId("flame-legend").hidden = stack !== NONE;
  if (stack === NONE) return status.replaceChildren(restingStatus);
  const frame = flameTree().frameOf[stack];
  const facts = [describeSamples(flameTree().totals.map((total) => total[stack]))];
  if (isCode(frame) && state.top !== "hot") {
    facts.push(`self ${describeSamples(weights().map(({ own }) => own[stack]))}`);
  }
  const parts = activityShares(stack).filter(({ share }) => share >= 0.005);
  facts.push(...parts.map(({ name, share }) => `${name} ${(100 * share).toFixed(0)}%`));
  // The name comes last, because it can be longer than the line.
  if (isCode(frame)) facts.push(String(imageOf(frame)?.name));
  status.replaceChildren(`${facts.join(" · ")} · `, element("b", {}, frames[frame].name));
}

function highlight() {
  const found = state.search.trim() === "" && state.image === "" ? undefined : foundFunctions();
  for (const graph of graphs) graph.found = found;
  restingStatus = found
    ? `Found in ${describeSamples(costOfFrames((frame) => found[frame]).total)}`
    : "Click a frame to select its function; double-click to zoom.";
  showStatus(NONE);
}

function showTrail() {
  const names = state.zoom.length === 0 ? [] : [frames[0].name, ...state.zoom.map(nameInKey)];
  const depths = [...names.keys()];
  const isLong = depths.length > TRAIL_LENGTH + 2;
  const shown = isLong ? [0, 1, NONE, ...depths.slice(-TRAIL_LENGTH)] : depths;
  const steps = shown.map((depth) => {
    if (depth === NONE) return "…";
    const zoomOut = () => choose({ zoom: state.zoom.slice(0, depth) });
    return button({ title: names[depth] }, abbreviate(names[depth]), zoomOut);
  });
  byId("trail").replaceChildren(...steps.flatMap((step) => ["›", step]).slice(1));
}
