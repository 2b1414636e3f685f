// The flame graph's colours: a hue for each image, or red and blue for a comparison.

import { changeOf, costsBy, measure } from "./costs.js";
import { frameOf, frames, images, isCode, isComparison } from "./data.js";
import { tree } from "./flame-tree.js";
import { NONE, state, watch } from "./state.js";
import { clearChange } from "./verdicts.js";

const USER_HUES = [26, 48, 350, 168, 290, 80, 255];
const HUE_OF_ORIGIN = { kernel: 210, jit: 125 };
const [GREW, SHRANK, FOUND] = [4, 215, 48];
const LEGEND_LENGTH = 4;

const imageOfFrame = Int32Array.from(frames, ({ image }, id) =>
  isCode(id) ? Number(image) : NONE,
);

/** The images of the zoomed stacks, by their own samples. */
function imagesByHeat() {
  const costs = costsBy(images.length, (stack) => imageOfFrame[frameOf[stack]]);
  return costs.sort((a, b) => b.own[0] - a.own[0]).map(({ id }) => id);
}

/** @type {Map<number, number>} The hottest images get the most distinct hues, and keep them. */
const userRanks = new Map();
watch(["event"], () => {
  for (const id of imagesByHeat()) {
    if (images[id].origin === "user" && !userRanks.has(id)) userRanks.set(id, userRanks.size);
  }
});

/**
 * @param {number} hue
 * @param {number} strength From 0 for grey to 1.
 * @param {number} shade A small change of lightness.
 */
function tint(hue, strength, shade = 0) {
  // Greens glare at a saturation that suits the other hues.
  const vividness = strength * (hue > 60 && hue < 190 ? 0.55 : 1);
  return state.theme === "dark"
    ? `hsl(${hue} ${6 + 46 * vividness}% ${25 + 11 * strength + shade}%)`
    : `hsl(${hue} ${8 + 76 * vividness}% ${90 - 11 * strength + shade}%)`;
}

/** @param {number} image */
function hueOf(image) {
  const { origin } = images[image];
  const rank = userRanks.get(image) ?? USER_HUES.length - 1;
  return origin === "user" ? USER_HUES[rank % USER_HUES.length] : HUE_OF_ORIGIN[origin];
}

/** The colour of what is not code, or not searched for. */
export function neutralColour() {
  return tint(SHRANK, 0);
}

/**
 * @param {number} node A node of the flame graph's tree.
 * @param {boolean} isFound Whether a search has found it, which must show if it has not changed.
 */
export function colourOf(node, isFound) {
  const frame = tree.frameOf[node];
  if (isComparison) {
    const samples = tree.totals.map((total) => total[node]);
    // All of an inverted graph divides the own samples of the functions at its top.
    let top = node;
    while (state.top === "hot" && tree.depthOf[top] > 1) top = tree.parentOf[top];
    const direction = clearChange(
      tree.frameOf[top],
      state.top === "hot" ? "own" : "total",
      samples,
    );
    if (direction === 0) return isFound ? tint(FOUND, 1) : neutralColour();
    const larger = Math.max(...samples.map((count, side) => measure(side, count)));
    const strength = Math.min(1, 0.3 + Math.abs(changeOf(samples)) / larger);
    return tint(direction > 0 ? GREW : SHRANK, strength);
  }
  if (!isCode(frame)) return neutralColour();
  return tint(hueOf(Number(frames[frame].image)), 1, ((frame * 5) % 9) - 4);
}

/** @returns {[string, string][]} Names with their colours. */
export function legend() {
  if (isComparison) {
    return [
      ["grew", tint(GREW, 1)],
      ["shrank", tint(SHRANK, 1)],
      ["within noise", neutralColour()],
    ];
  }
  return imagesByHeat()
    .slice(0, LEGEND_LENGTH)
    .map((id) => [images[id].name, tint(hueOf(id), 1)]);
}
