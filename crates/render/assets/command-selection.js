// The selection in opreport's terms: its flags, and the words of each side's specification.

import { dimensions } from "./cells.js";
import { asOneLatencyRange } from "./chips.js";
import { functionCosts } from "./costs.js";
import { NONE, frameOf, frames, imageOf, isCode, isComparison } from "./data.js";
import { packedCells, pageCommand, pathTo, profiles } from "./data.js";
import { groupedBy } from "./format.js";
import { functionOfKey, nameInKey } from "./names.js";
import { chosenEvent, chosenRange, zoomedStack } from "./selection.js";
import { state, valueChoices } from "./state.js";

/** @typedef {Record<string, string>} Tags The values of a specification's words, by their tags. */

/** @param {string} name As a pattern that matches only that name. */
export function literal(name) {
  return name.replace(/[*?[]/g, "[$&]").replaceAll("\\", "?");
}

/** @param {string[]} items */
export function commaList(items) {
  return items.map((item) => item.replaceAll(",", "\\,")).join(",");
}

/**
 * What opreport calls a function. The sides of a comparison may differ in that.
 * @param {number} frame
 */
export function spellingsOf(frame) {
  return frames[frame].spellings ?? [frames[frame].name];
}

/**
 * The value that the page was made with, if any.
 * @param {string} name
 */
export function givenFlag(name) {
  return pageCommand.flags.find((flag) => flag.startsWith(`--${name}=`))?.slice(name.length + 3);
}

function zoomedFrames() {
  return pathTo(Math.max(0, zoomedStack())).map((stack) => frameOf[stack]);
}

/**
 * The flags that select the zoom.
 * @param {string[]} notes Gets what they cannot say.
 */
export function zoomFlags(notes) {
  const namesakes = groupedBy([...frames.keys()].filter(isCode), (id) => frames[id].name);
  const spell = (/** @type {number} */ frame) => {
    const others = (namesakes.get(frames[frame].name) ?? []).filter((id) => id !== frame);
    if (others.some((id) => frames[id].image === frames[frame].image)) {
      notes.push(`Several functions are called ${frames[frame].name}, and it takes them all.`);
    }
    const image = others.length > 0 && imageOf(frame)?.origin !== "jit" && imageOf(frame);
    return spellingsOf(frame).at(-1) + (image ? `@${image.path.split("/").at(-1)}` : "");
  };
  const begins = zoomedFrames().filter((frame) => isCode(frame) || frames[frame].kind === "cut");
  const lists = {
    "stack-begins": zoomedStack() === NONE ? state.zoom.map(nameInKey) : begins.map(spell),
    "stack-ends": state.ends
      .map((key) => (functionOfKey(key) === NONE ? nameInKey(key) : spell(functionOfKey(key))))
      .reverse(),
  };
  // All stacks of a page that was made with such a flag have that end, so the longer list implies both.
  return Object.entries(lists).flatMap(([name, items]) => {
    const given = givenFlag(name) ?? "";
    const list = items.length >= given.split(/(?<!\\),/).length ? commaList(items) : given;
    return list === "" ? [] : [`--${name}=${list}`];
  });
}

/**
 * @param {number} side
 * @param {number} event
 * @returns {Tags}
 */
function eventTags(side, event) {
  const { events } = profiles[side];
  const { name, count, unit_mask } = events[event];
  if (events.length === 1) return {};
  const hasNamesake = events.filter((other) => other.name === name).length > 1;
  return { event: name, ...(hasNamesake && { count: `${count}`, "unit-mask": `${unit_mask}` }) };
}

/**
 * Dates find the same samples again after a rotation, and fail once a new recording has replaced them.
 * @param {number} side
 * @returns {Tags}
 */
function timeTags(side) {
  const { origin_ms, covered } = packedCells[side];
  if (!covered) return {};
  const [from, to] = frames[zoomedFrames()[1]]?.group?.seconds ?? chosenRange() ?? covered;
  const ends = [
    Math.floor(origin_ms + 1000 * Math.max(from, covered[0])),
    Math.ceil(origin_ms + 1000 * Math.min(to, covered[1])),
  ];
  return { time: ends.map((ms) => new Date(ms).toISOString()).join("..") };
}

/** @returns {Tags} */
function valueTags() {
  /** @type {Tags} */
  const tags = {};
  for (const { key } of dimensions) {
    valueChoices(key).forEach((choice, isExclusion) => {
      if (state[choice].length === 0) return;
      const range = key === "latency" ? asOneLatencyRange(state[choice]) : undefined;
      tags[isExclusion ? `${key}-exclude` : key] = range ?? commaList(state[choice].map(literal));
    });
  }
  const [group, key] = [frames[zoomedFrames()[1]]?.group, profiles[0].by?.key];
  if (key && group && !group.seconds) {
    tags[key] = commaList([literal(group.value)]);
    // A path's group leaves out the paths below it.
    if (dimensions.some((other) => other.key === key && other.has_paths)) {
      tags[`${key}-exclude`] = `${tags[key].replace(/\/$/, "")}/?*`;
    }
  }
  return tags;
}

/**
 * The words that the page was made with, for each side.
 * @returns {string[][]}
 */
function givenWords() {
  /** @type {string[][]} */
  const [common, ...sides] = [[], [], []];
  let [side, isInBraces] = [0, false];
  for (const word of pageCommand.specification) {
    if (word === "}" || word === "{}") [side, isInBraces] = [side + 1, false];
    else if (word === "{") isInBraces = true;
    else (isInBraces ? sides[side] : common).push(word);
  }
  const isArchive = (/** @type {string} */ word) => word.startsWith("archive:");
  // A side's own archives take the place of the common ones.
  return profiles.map((_, at) => [
    ...common.filter((word) => !isArchive(word) || !sides[at].some(isArchive)),
    ...sides[at],
  ]);
}

/** @param {string} word */
function isBareWord(word) {
  return !/^[a-z-]+:/.test(word);
}

/**
 * @param {string[]} given
 * @returns {Tags}
 */
function imageTags(given) {
  const app = zoomedFrames().find((frame) => frames[frame].kind === "application");
  if (app === undefined) return {};
  const pattern = (/** @type {number} */ frame) => {
    const path = literal(String(imageOf(frame)?.path));
    // The sides may have it in different directories.
    return isComparison ? path.replace(/.*\//, "*/") : path;
  };
  const image = commaList([pattern(app)]);
  if (!given.some(isBareWord)) return { image };
  // Bare words would add to `image:`, so the images that they left are named in their place.
  const sampled = functionCosts().filter(({ own }) => own.some(Boolean));
  return { image, "lib-image": commaList([...new Set(sampled.map(({ id }) => pattern(id)))]) };
}

/** @param {{ hasEvent: boolean }} options */
export function specificationWords({ hasEvent }) {
  const sides = givenWords().map((given, side) => {
    const tags = {
      ...(hasEvent && eventTags(side, chosenEvent())),
      ...imageTags(given),
      ...valueTags(),
      ...timeTags(side),
    };
    const added = Object.entries(tags).map(([tag, value]) => {
      const earlier = given.findLast((word) => word.startsWith(`${tag}:`));
      return tag.endsWith("-exclude") && earlier ? `${earlier},${value}` : `${tag}:${value}`;
    });
    const isReplaced = (/** @type {string} */ word) =>
      Object.hasOwn(tags, isBareWord(word) ? "lib-image" : word.split(":")[0]);
    return [...given.filter((word) => !isReplaced(word)), ...added];
  });
  return isComparison ? sides.flatMap((words) => ["{", ...words, "}"]) : sides[0];
}
