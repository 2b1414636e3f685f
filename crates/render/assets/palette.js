// The flame graph's colours: a hue for each image, the colours of waits in a wall-clock profile, or
// red and blue for a comparison.

import { timelines } from "./cells.js";
import { changeOf, costsBy, measure } from "./costs.js";
import { frameOf, imageOfFrame, images, isCode, isComparison } from "./data.js";
import { flameTree } from "./flame-tree.js";
import { chosenEvent } from "./selection.js";
import { derived, state } from "./state.js";
import { clearChange } from "./verdicts.js";
import { ACTIVITIES, recordedActivities } from "./waits.js";

const USER_HUES = [26, 48, 350, 168, 290, 80, 255];
const HUE_OF_ORIGIN = { kernel: 210, jit: 125 };
const [GREW, SHRANK, FOUND] = [4, 215, 48];
const LEGEND_LENGTH = 4;

/** The hottest images get the most distinct hues, and keep them in every selection. */
const userImagesByHeat = derived(["event"], () => {
  const [[{ series, stackOf }], heat] = [timelines, new Float64Array(images.length)];
  for (const { sampled, counts } of series.filter(({ event }) => event === chosenEvent())) {
    counts.forEach((count, cell) => (heat[imageOfFrame[frameOf[stackOf[sampled[cell]]]]] += count));
  }
  const ids = [...images.keys()].filter((id) => images[id].origin === "user");
  return ids.sort((a, b) => heat[b] - heat[a]);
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
  if (origin !== "user") return HUE_OF_ORIGIN[origin];
  return USER_HUES[userImagesByHeat().indexOf(image) % USER_HUES.length];
}

/** The colours of `ACTIVITIES`, as a canvas takes them. */
export const activityColours = derived(["theme"], () => {
  const style = getComputedStyle(document.documentElement);
  return ACTIVITIES.map((name) => style.getPropertyValue(`--${name}`));
});

/** The colour of what is not code, or not searched for. */
export function neutralColour() {
  return tint(SHRANK, 0);
}

/**
 * @param {number} node A node of the flame graph's tree.
 * @param {boolean} isFound Whether a search has found it, which must show if it would be grey.
 */
export function colourOf(node, isFound) {
  const frame = flameTree().frameOf[node];
  const grey = isFound ? tint(FOUND, 1) : neutralColour();
  if (isComparison) return colourOfChange(node) ?? grey;
  if (!isCode(frame)) return grey;
  if (recordedActivities().length === 0) {
    return tint(hueOf(imageOfFrame[frame]), 1, ((frame * 5) % 9) - 4);
  }
  return isFound ? grey : activityShares(node).reduce((a, b) => (b.share > a.share ? b : a)).colour;
}

/**
 * Each activity of a wall-clock profile, with its colour and its share of a node.
 * @param {number} node
 */
export function activityShares(node) {
  const { activitiesAt, totals } = flameTree();
  return (isComparison ? [] : activitiesAt(node)).map((samples, at) => ({
    name: recordedActivities()[at],
    colour: activityColours()[ACTIVITIES.indexOf(recordedActivities()[at])],
    share: samples / totals[0][node],
  }));
}

/** @param {number} node */
function colourOfChange(node) {
  const tree = flameTree();
  const samples = tree.totals.map((total) => total[node]);
  // All of an inverted graph divides the own samples of the functions at its top.
  let top = node;
  while (state.top === "hot" && tree.depthOf[top] > 1) top = tree.parentOf[top];
  const direction = clearChange(tree.frameOf[top], state.top === "hot" ? "own" : "total", samples);
  if (direction === 0) return undefined;
  const larger = Math.max(...samples.map((count, side) => measure(side, count)));
  const strength = Math.min(1, 0.3 + Math.abs(changeOf(samples)) / larger);
  return tint(direction > 0 ? GREW : SHRANK, strength);
}

/** @returns {string[][]} Names with their colours. */
export function activityLegend() {
  return recordedActivities().map((name) => [name, `var(--${name})`]);
}

/** @returns {string[][]} Names with their colours. */
export function flameLegend() {
  if (isComparison) {
    return [
      ["grew", tint(GREW, 1)],
      ["shrank", tint(SHRANK, 1)],
      ["within noise", neutralColour()],
    ];
  }
  if (recordedActivities().length > 0) return activityLegend();
  return costsBy(images.length, (stack) => imageOfFrame[frameOf[stack]])
    .sort((a, b) => b.own[0] - a.own[0])
    .slice(0, LEGEND_LENGTH)
    .map(({ id }) => [images[id].name, tint(hueOf(id), 1)]);
}
