// The tree that the flame graphs show: the stacks, or their inversion, in which each hot function
// stands above its callers.

import { weights } from "./costs.js";
import { depthOf, endOf, frameOf, frames, parentOf, shapeOf } from "./data.js";
import { FILTERS, state, watch } from "./state.js";

/**
 * Each node is followed by all that extend it, up to its end.
 * @typedef {object} Tree
 * @property {Int32Array} parentOf
 * @property {Int32Array} frameOf
 * @property {Int32Array} depthOf
 * @property {Int32Array} endOf
 * @property {ArrayLike<number>[]} totals For each side, the samples of each node.
 * @property {number} root The node that the graph is zoomed to.
 */

/** An inversion can be far larger than the stacks, so it has only what is wide enough to draw. */
const LEAST_SHARE = 1 / 2000;
const MOST_LEVELS = 200;

/** @type {Tree} */
export let tree;

watch([...FILTERS, "zoom", "top", "path"], () => {
  const totals = weights.map(({ total }) => total);
  const stacks = { parentOf, frameOf, depthOf, endOf, totals, root: state.zoom };
  tree = state.top === "hot" ? invert(state.path.split(".").filter(Boolean).map(Number)) : stacks;
});

/**
 * The choice that zooms the graph to `node`.
 * @param {number} node
 */
export function zoomFor(node) {
  if (state.top !== "hot") return { zoom: node };
  const path = [];
  for (; node > 0; node = tree.parentOf[node]) path.unshift(tree.frameOf[node]);
  return { path: path.join(".") };
}

/**
 * Inverts the zoomed stacks whose innermost frames are `path`.
 * @param {number[]} path
 * @returns {Tree}
 */
function invert(path) {
  /** For each stack that has samples of its own, the caller that it has been followed to. */
  const reached = new Int32Array(parentOf.length);
  /** @type {number[]} */
  const sampled = [];
  for (let stack = Math.max(1, state.zoom); stack < endOf[state.zoom]; stack++) {
    if (weights.some(({ own }) => own[stack] > 0)) sampled.push((reached[stack] = stack));
  }
  /** @type {number[][]} */
  const [parents, nodeFrames, ...totals] = [[], [], ...weights.map(() => [])];
  /** @type {(stacks: number[]) => number[]} */
  const sum = (stacks) => weights.map(({ own }) => stacks.reduce((n, stack) => n + own[stack], 0));
  let [root, least] = [0, weights.map(() => 0)];
  /** @type {(number[] | undefined)[]} */
  const byFrame = new Array(frames.length);
  /** @type {(parent: number, frame: number, stacks: number[], samples: number[], depth: number) => void} */
  const add = (parent, frame, stacks, samples, depth) => {
    const node = parents.push(parent) - 1;
    nodeFrames.push(frame);
    samples.forEach((count, side) => totals[side].push(count));
    if (depth <= path.length) [root, least] = [node, samples.map((count) => count * LEAST_SHARE)];
    if (depth >= path.length + MOST_LEVELS) return;
    const seen = [];
    for (const stack of stacks) {
      const next = frameOf[reached[stack]];
      if (reached[stack] === 0 || (depth < path.length && next !== path[depth])) continue;
      if (!byFrame[next]) seen.push(next);
      (byFrame[next] ??= []).push(stack);
      reached[stack] = parentOf[reached[stack]];
    }
    const callers = seen.map((id) => {
      const part = byFrame[id] ?? [];
      byFrame[id] = undefined;
      return { id, part, counts: sum(part) };
    });
    const isWide = (/** @type {number[]} */ counts) =>
      depth < path.length || counts.some((count, side) => count > least[side]);
    const wide = callers.filter(({ counts }) => isWide(counts));
    wide.sort((a, b) => b.counts[weights.length - 1] - a.counts[weights.length - 1] || a.id - b.id);
    for (const { id, part, counts } of wide) add(node, id, part, counts, depth + 1);
  };
  add(0, 0, sampled, sum(sampled), 0);
  return { ...shapeOf(parents, nodeFrames), totals, root };
}
