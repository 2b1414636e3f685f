// Keeps the view in the page's address, so that Back, a reload and a copied link all work.

import { tasks } from "./cells.js";
import { frames, images, isCode, parentOf, profiles } from "./data.js";
import { LABEL_CHOICES, NONE, choose, state, watch } from "./state.js";

/** @typedef {import("./state.js").Choice} Choice */

/** Changes of one kind that follow within so many milliseconds are one step, as in typing. */
const ONE_STEP = 1000;
/** Browsers limit how often the address may change, and a held key would exceed that. */
const REST = 100;
/** @type {Choice[]} These alone make no step of their own. */
const MINOR = ["selected", "detail", "overview", "enlarged"];
/** @type {Choice[]} These change in many small steps. */
const GRADUAL = ["search", "range", "tables"];

/** The theme is the reader's, and not the view's. */
const addressed = /** @type {Choice[]} */ (Object.keys(state).filter((name) => name !== "theme"));

/** @param {string} text */
function isListOfNames(text) {
  try {
    return JSON.parse(text).every((/** @type {unknown} */ name) => typeof name === "string");
  } catch {
    return false;
  }
}

/**
 * Whether this page has such a choice. The link may be that of another page.
 * @param {Choice} choice
 * @param {string} text
 */
function isPossible(choice, text) {
  /** @type {(length: number, least?: number) => boolean} */
  const isBelow = (length, least = 0) => /^-?\d+$/.test(text) && +text >= least && +text < length;
  if (LABEL_CHOICES.some((other) => other === choice)) return isListOfNames(text);
  /** @type {Partial<Record<Choice, boolean>>} */
  const verdicts = {
    event: isBelow(profiles[0].events.length),
    task: isBelow(tasks.length, NONE),
    zoom: isBelow(parentOf.length),
    image: isBelow(images.length, NONE),
    selected: isBelow(frames.length) && isCode(+text),
    range: /^[\d.]+\.\.[\d.]+$/.test(text),
    shares: text === "selection",
    basis: text === "share",
    top: text === "hot",
    overview: ["flame", "images", "recording"].includes(text),
    detail: ["source", "assembly"].includes(text),
    enlarged: [...document.querySelectorAll("section")].some(({ id }) => id === text),
  };
  return verdicts[choice] ?? true;
}

/** Call it last: what has been chosen so far is the view of an address without a fragment. */
export function setUpAddress() {
  const initial = { ...state };
  let shown = { ...state };
  let lastStep = { kind: "", time: 0 };
  let timer = 0;
  const write = (/** @type {"pushState" | "replaceState"} */ how) => {
    const changed = addressed.filter((choice) => shown[choice] !== initial[choice]);
    const fragment = new URLSearchParams(changed.map((choice) => [choice, String(shown[choice])]));
    clearTimeout(timer);
    timer = 0;
    history[how](null, "", `#${fragment}`);
  };
  const restore = () => {
    const given = new URLSearchParams(location.hash.slice(1));
    const choices = addressed.map((choice) => {
      const text = given.get(choice);
      if (text === null || !isPossible(choice, text)) return [choice, initial[choice]];
      return [choice, typeof initial[choice] === "number" ? Number(text) : text];
    });
    clearTimeout(timer);
    timer = 0;
    choose(Object.fromEntries(choices));
    [shown, lastStep] = [{ ...state }, { kind: "", time: 0 }];
  };
  const record = () => {
    const changed = addressed.filter((choice) => shown[choice] !== state[choice]);
    if (changed.length === 0) return;
    const major = changed.filter((choice) => !MINOR.includes(choice));
    const step = { kind: major.join(), time: performance.now() };
    const goesOn =
      major.every((choice) => GRADUAL.includes(choice)) &&
      step.kind === lastStep.kind &&
      step.time - lastStep.time < ONE_STEP;
    const isNewStep = major.length > 0 && !goesOn;
    if (isNewStep && timer) write("replaceState");
    shown = { ...state };
    if (major.length > 0) lastStep = step;
    if (isNewStep) write("pushState");
    else timer ||= window.setTimeout(() => write("replaceState"), REST);
  };
  restore();
  addEventListener("hashchange", restore);
  // One action of the reader's can make several choices.
  watch(addressed, () => queueMicrotask(record));
}
