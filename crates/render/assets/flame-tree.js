// The tree that the flame graphs show: the selected stacks, or their inversion, in which each hot
// function stands above its callers.

import { NONE, depthOf, endOf, frameOf, frames, isCode, parentOf, shapeOf } from "./data.js";
import { frameKey, stackKeys } from "./names.js";
import { weights, zoomedStack } from "./selection.js";
import { SELECTION, derived, state } from "./state.js";
import { weightsByActivity } from "./waits.js";

/**
 * Each node is followed by all that extend it, up to its end.
 * @typedef {object} Tree
 * @property {Int32Array} parentOf
 * @property {Int32Array} frameOf NONE for a node that stands for several narrow ones.
 * @property {Int32Array} depthOf
 * @property {Int32Array} endOf
 * @property {ArrayLike<number>[]} totals For each side, the samples of each node.
 * @property {number} root The node that the graph is zoomed to.
 * @property {(node: number) => number[]} activitiesAt A node's samples by recorded activity.
 */

/** An inversion can be far larger than the stacks, so it has only what is wide enough to draw. */
const LEAST_SHARE = 1 / 2000;
const MOST_LEVELS = 200;

/** @type {() => Tree} */
export const flameTree = derived([...SELECTION, "top"], () => {
  if (state.top === "hot") return invert();
  const [totals, root] = [weights().map(({ total }) => total), Math.max(0, zoomedStack())];
  const activitiesAt = (/** @type {number} */ stack) =>
    weightsByActivity().map(({ total }) => total[stack]);
  return { parentOf, frameOf, depthOf, endOf, totals, root, activitiesAt };
});

/**
 * The choice that zooms the graph to `node`.
 * @param {number} node
 * @returns {import("./state.js").Choices}
 */
export function zoomFor(node) {
  if (state.top !== "hot") return { zoom: stackKeys(node) };
  const tree = flameTree();
  const path = [];
  for (; node > 0; node = tree.parentOf[node]) path.unshift(tree.frameOf[node]);
  return { ends: path.filter(isCode).map(frameKey) };
}

/**
 * @param {{ own: Float64Array }} weights
 * @param {number[]} stacks
 */
function ownSamples({ own }, stacks) {
  return stacks.reduce((sum, stack) => sum + own[stack], 0);
}

/** @returns {Tree} */
function invert() {
  const [sides, trunk] = [weights(), state.ends.length];
  /** For each stack that has samples of its own, the caller that it has been followed to. */
  const reached = new Int32Array(parentOf.length);
  /** @type {number[]} */
  const sampled = [];
  for (let stack = 1; stack < parentOf.length; stack++) {
    if (sides.some(({ own }) => own[stack] > 0)) sampled.push((reached[stack] = stack));
  }
  /** @type {number[][]} */
  const [parents, nodeFrames, ...totals] = [[], [], ...sides.map(() => [])];
  /** @type {number[][]} */
  const stacksOfNode = [];
  /** @type {(stacks: number[]) => number[]} */
  const sum = (stacks) => sides.map((side) => ownSamples(side, stacks));
  const least = sum(sampled).map((count) => count * LEAST_SHARE);
  /** @type {(number[] | undefined)[]} */
  const byFrame = new Array(frames.length);
  /** @type {(parent: number, frame: number, stacks: number[], samples: number[], depth: number) => void} */
  const add = (parent, frame, stacks, samples, depth) => {
    const node = parents.push(parent) - 1;
    nodeFrames.push(frame);
    stacksOfNode.push(stacks);
    samples.forEach((count, side) => totals[side].push(count));
    if (frame === NONE || depth >= trunk + MOST_LEVELS) return;
    const seen = [];
    for (const stack of stacks) {
      if (reached[stack] === 0) continue;
      const next = frameOf[reached[stack]];
      if (!byFrame[next]) seen.push(next);
      (byFrame[next] ??= []).push(stack);
      reached[stack] = parentOf[reached[stack]];
    }
    const wide = [];
    const narrow = sides.map(() => 0);
    for (const id of seen) {
      const part = byFrame[id] ?? [];
      const counts = sum(part);
      byFrame[id] = undefined;
      if (counts.some((count, side) => count > least[side])) wide.push({ id, part, counts });
      else counts.forEach((count, side) => (narrow[side] += count));
    }
    wide.sort((a, b) => b.counts[sides.length - 1] - a.counts[sides.length - 1] || a.id - b.id);
    for (const { id, part, counts } of wide) add(node, id, part, counts, depth + 1);
    if (narrow.some(Boolean)) add(node, NONE, [], narrow, depth + 1);
  };
  add(0, 0, sampled, sum(sampled), 0);
  /** @type {number[][]} */
  const activities = [];
  return {
    ...shapeOf(parents, nodeFrames),
    totals,
    // All selected stacks have the chosen ends, which are thus the first nodes.
    root: sampled.length > 0 ? trunk : 0,
    activitiesAt: (node) =>
      (activities[node] ??= weightsByActivity().map((part) =>
        ownSamples(part, stacksOfNode[node]),
      )),
  };
}
