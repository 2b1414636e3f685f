// The flame graphs: pointing, zooming and searching, on both sides at once.

import { costOfFrames, weights } from "./costs.js";
import {
  LATEST,
  SIDE_NAMES,
  depthOf,
  endOf,
  frameOf,
  frames,
  hasArcs,
  hasStacks,
  imageOf,
  isCode,
  isComparison,
  labelOf,
  pathTo,
  profiles,
} from "./data.js";
import { describeSamples } from "./detail.js";
import { byId, element, onKeys } from "./dom.js";
import { FlameCanvas } from "./flame-canvas.js";
import { tree, zoomFor } from "./flame-tree.js";
import { matcher } from "./format.js";
import { legend } from "./palette.js";
import { NONE, SCOPE, choose, state, watch } from "./state.js";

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
  if (!hasStacks) {
    byId("flame-note").textContent =
      `This session has ${hasArcs ? "only call arcs, not whole stacks" : "no stacks"}, so its ` +
      "functions are shown without callers. Record with operf --callgraph to see them.";
  }
  watch([...SCOPE, "search", "image"], highlight);
  watch([...SCOPE, "top", "path"], () => {
    for (const graph of graphs) {
      // The nodes of an inverted tree are numbered anew each time.
      if (state.top === "hot") graph.cursor = NONE;
      graph.layOut();
    }
  });
  watch(["zoom", "top", "path"], () => {
    showTrail();
    byId("invert").ariaPressed = String(state.top === "hot");
    const isWhole = state.zoom === 0 && state.top !== "hot";
    graphs.forEach((graph) => graph.scrollToLevel(isWhole ? endOfTrunk() : 0));
  });
  byId("invert").addEventListener("click", toggleInversion);
  watch(["selected", "search", "image", "theme"], () => {
    for (const graph of graphs) {
      const frame = tree.frameOf[graph.cursor] ?? 0;
      const isStale = isCode(frame) && frame !== state.selected;
      if (isStale) graph.cursor = NONE;
      graph.paint();
    }
  });
  watch([...SCOPE, "theme"], () => {
    const entries = legend().flatMap(([name, colour]) => [
      element("i", { style: `background: ${colour}` }),
      name,
    ]);
    byId("flame-legend").replaceChildren(...entries);
  });
}

/** Gives both graphs of a comparison the same height, so that they can scroll together. */
function evenOutHeights() {
  const levels = Math.max(...graphs.map((graph) => graph.levelCount));
  for (const graph of graphs) graph.makeRoom(levels);
}

export function toggleInversion() {
  for (const graph of graphs) graph.cursor = NONE;
  choose({ top: state.top === "hot" ? "callers" : "hot", path: "", overview: "flame" });
}

/** Zooms to the heaviest call of the selected function, among the stacks that are shown. */
export function zoomToSelected() {
  const { total } = weights[LATEST];
  let heaviest = NONE;
  for (let stack = state.zoom; stack < endOf[state.zoom]; stack++) {
    if (frameOf[stack] === state.selected && total[stack] > (total[heaviest] ?? 0))
      heaviest = stack;
  }
  if (heaviest === NONE) return;
  const zoom = state.top === "hot" ? { path: String(state.selected) } : { zoom: heaviest };
  choose({ ...zoom, overview: "flame" });
}

/** The deepest level that nearly all samples pass through. The frames above it say little. */
function endOfTrunk() {
  const { total } = weights[LATEST];
  return depthOf[total.findLastIndex((samples) => samples >= TRUNK_SHARE * total[0])];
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
    graph.stacksNear(graph.cursor, 0).includes(graph.cursor) ? graph.cursor : tree.root;
  const go = (/** @type {number | undefined} */ stack) => {
    if (stack !== undefined && stack < tree.root) choose(zoomFor(stack));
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
    ArrowUp: () => go(tree.parentOf[here()]),
    ArrowDown: () => {
      const [caller, total] = [here(), tree.totals[side]];
      const callees = graph
        .stacksNear(caller, 1)
        .filter((stack) => tree.parentOf[stack] === caller);
      go(callees.sort((a, b) => total[b] - total[a])[0]);
    },
    Enter: () => choose(zoomFor(here())),
  });
}

/** @param {number} stack */
function pointAt(stack) {
  if (stack === NONE) return;
  for (const graph of graphs) graph.cursor = stack;
  if (isCode(tree.frameOf[stack])) choose({ selected: tree.frameOf[stack] });
  for (const graph of graphs) graph.paint();
  showStatus(stack);
}

/**
 * Zooms to `stack`, or out to its caller if the graph is zoomed to it already.
 * @param {number} stack
 */
function zoomTo(stack) {
  if (stack !== NONE) choose(zoomFor(stack === tree.root ? tree.parentOf[stack] : stack));
}

/** @param {number} stack */
function showStatus(stack) {
  const status = byId("flame-status");
  byId("flame-legend").hidden = stack !== NONE;
  if (stack === NONE) return status.replaceChildren(restingStatus);
  const frame = tree.frameOf[stack];
  const facts = [describeSamples(tree.totals.map((total) => total[stack]))];
  if (isCode(frame) && state.top !== "hot") {
    facts.push(`self ${describeSamples(weights.map(({ own }) => own[stack]))}`);
  }
  // The name comes last, because it can be longer than the line.
  if (isCode(frame)) facts.push(String(imageOf(frame)?.name));
  status.replaceChildren(`${facts.join(" · ")} · `, element("b", {}, frames[frame].name));
}

function highlight() {
  const { test: matches } = matcher(state.search);
  const found =
    state.search.trim() === "" && state.image === NONE
      ? undefined
      : frames.map(
          ({ name, image }, id) =>
            isCode(id) && [NONE, image].includes(state.image) && matches(name),
        );
  for (const graph of graphs) graph.found = found;
  restingStatus = found
    ? `Found in ${describeSamples(costOfFrames((frame) => found[frame]).total)}`
    : "Click a frame to select its function; double-click to zoom.";
  showStatus(NONE);
}

function showTrail() {
  const path = state.zoom === 0 ? [] : pathTo(state.zoom);
  const isLong = path.length > TRAIL_LENGTH + 2;
  const shown = isLong ? [...path.slice(0, 2), NONE, ...path.slice(-TRAIL_LENGTH)] : path;
  const steps = shown.map((zoom) => {
    if (zoom === NONE) return "…";
    const { name } = frames[frameOf[zoom]];
    const button = element("button", { title: name }, labelOf(frameOf[zoom]));
    button.addEventListener("click", () => choose({ zoom }));
    return button;
  });
  const trail = steps.flatMap((step) => ["›", step]).slice(1);
  if (state.top === "hot" && tree.root > 0) {
    const button = element("button", { class: "chip" }, `${labelOf(tree.frameOf[tree.root])} ×`);
    button.addEventListener("click", () => choose({ path: "" }));
    trail.push(button);
  }
  byId("trail").replaceChildren(...trail);
}
