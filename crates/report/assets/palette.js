// The flame graph's colours: a hue for each image, or red and blue for a comparison.

import { changeOf, costsBy, measure, weights } from "./costs.js";
import { frameOf, frames, images, isCode, isComparison } from "./data.js";
import { NONE, state } from "./state.js";

const USER_HUES = [26, 48, 350, 168, 290, 80, 255];
const HUE_OF_ORIGIN = { kernel: 210, jit: 125 };
const [GREW, SHRANK] = [4, 215];
const LEGEND_LENGTH = 4;

/** The images of all stacks, by their own samples. The hottest get the most distinct hues. */
const imagesByHeat = costsBy(images.length, (stack) =>
  isCode(frameOf[stack]) ? Number(frames[frameOf[stack]].image) : NONE,
)
  .sort((a, b) => b.own[0] - a.own[0])
  .map(({ id }) => id);
const userRanks = new Map(
  imagesByHeat.filter((id) => images[id].origin === "user").map((id, rank) => [id, rank]),
);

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

/** @param {number} stack */
export function colourOf(stack) {
  if (isComparison) {
    const samples = weights.map(({ total }) => total[stack]);
    const larger = Math.max(...samples.map((count, side) => measure(side, count)));
    const growth = changeOf(samples) / larger;
    return tint(growth > 0 ? GREW : SHRANK, Math.min(1, 1.5 * Math.abs(growth)));
  }
  const frame = frameOf[stack];
  if (!isCode(frame)) return neutralColour();
  return tint(hueOf(Number(frames[frame].image)), 1, ((frame * 5) % 9) - 4);
}

/** @returns {[string, string][]} Names with their colours. */
export function legend() {
  if (isComparison) {
    return [
      ["grew", tint(GREW, 1)],
      ["shrank", tint(SHRANK, 1)],
    ];
  }
  return imagesByHeat.slice(0, LEGEND_LENGTH).map((id) => [images[id].name, tint(hueOf(id), 1)]);
}
