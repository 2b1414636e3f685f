// The names by which choices refer to frames, images and events. Unlike their numbers, these mean
// the same on the page of another recording.

import { LATEST, NONE, frames, imageOf, images, isCode, profiles } from "./data.js";
import { calleesOf, frameOf, pathTo } from "./data.js";
import { groupedBy } from "./format.js";

/** What follows this mark tells namesakes apart. Names have no control characters. */
const NAMESAKE_MARK = "\t";

/** @param {number} frame */
function plainKey(frame) {
  const image = isCode(frame) ? imageOf(frame) : undefined;
  // The image of generated code is named after a process.
  return frames[frame].name + (image ? `@${image.origin === "jit" ? "jit" : image.name}` : "");
}

const framesByPlainKey = groupedBy(frames.keys(), plainKey);

/** @param {number} frame */
export function frameKey(frame) {
  const plain = plainKey(frame);
  if (framesByPlainKey.get(plain)?.length === 1) return plain;
  return `${plain}${NAMESAKE_MARK}${imageOf(frame)?.path ?? ""}+${frames[frame].offset ?? 0}`;
}

/**
 * The frames that `key` may mean, the likeliest first.
 * @param {string} key
 */
function framesOfKey(key) {
  const namesakes = framesByPlainKey.get(key.split(NAMESAKE_MARK)[0]) ?? [];
  const exact = namesakes.filter((frame) => frameKey(frame) === key);
  return exact.length > 0 ? exact : namesakes;
}

/** @param {string} key */
export function functionOfKey(key) {
  return framesOfKey(key).find(isCode) ?? NONE;
}

/**
 * The name in a frame's key, which may be that of a frame that this page lacks.
 * @param {string} key
 */
export function nameInKey(key) {
  return frames[framesOfKey(key)[0]]?.name ?? key.split(NAMESAKE_MARK)[0].replace(/@[^@]*$/, "");
}

/** @param {number} stack */
export function stackKeys(stack) {
  return pathTo(stack)
    .slice(1)
    .map((outer) => frameKey(frameOf[outer]));
}

/** @param {string[]} keys From the outermost frame inwards. */
export function stackOfKeys(keys) {
  let stack = 0;
  for (const key of keys) {
    const meant = framesOfKey(key);
    stack = calleesOf(stack).find((callee) => meant.includes(frameOf[callee])) ?? NONE;
    if (stack === NONE) break;
  }
  return stack;
}

const imagesByName = groupedBy(images, ({ name }) => name);
export const imageKeys = images.map(({ name, path }) =>
  imagesByName.get(name)?.length === 1 ? name : path,
);

// A title holds the sampling count, which the next recording may choose differently.
export const eventKeys = profiles[LATEST].events.map(({ name, title }, _, events) =>
  events.filter((other) => other.name === name).length === 1 ? name : title,
);
