// What the reader has chosen. Only the reader's actions change it. Everything on the page is derived
// from it, so the order in which choices were made cannot matter.

import { dimensions, samplesOfEvent } from "./cells.js";
import { LATEST, eventUnits, hasStacks } from "./data.js";
import { controlById } from "./dom.js";
import { eventKeys } from "./names.js";

/** @typedef {`${"only" | "without"}.${string}`} ValueChoice */

/**
 * The choices that hold the values of a dimension to keep, if not all, and those to leave out.
 * @param {string} key
 * @returns {[ValueChoice, ValueChoice]}
 */
export function valueChoices(key) {
  return [`only.${key}`, `without.${key}`];
}

export const VALUE_CHOICES = dimensions.flatMap(({ key }) => valueChoices(key));

// The counts of the time in calls are no samples.
const samplesByEvent = eventUnits.map((unit, event) =>
  unit === "call_time" ? 0 : samplesOfEvent(LATEST, event),
);

const openingEvent = samplesByEvent.indexOf(Math.max(...samplesByEvent));
const openingPanel = eventUnits[openingEvent] === "calls" ? "traced" : "flame";

/** Frames, images and events go by their keys: see names.js. */
const fixedChoices = {
  event: eventKeys[openingEvent],
  /** The seconds that are chosen, as `FROM..TO`, or nothing for all. */
  range: "",
  /** @type {string[]} The frames that the chosen stacks begin with. */
  zoom: [],
  /** @type {string[]} The functions that they end with, the innermost first. */
  ends: [],
  /** What percentages are of: "all" or "selection". */
  shares: "all",
  /** The image whose functions are listed. */
  image: "",
  /** The function whose details are shown, or nothing for the hottest. */
  selected: "",
  search: "",
  /** What a comparison compares: "share" or "amount". */
  basis: "amount",
  /** What the flame graph starts with: "callers" or "hot". */
  top: "callers",
  /** What the timeline shows while a short range is chosen: "range" or "run". */
  span: "range",
  /** The label by which traced calls are listed. */
  rows: "call",
  /** The ids of the two panels that are open. */
  overview: hasStacks ? openingPanel : "images",
  detail: "calls",
  /** "shown" or "hidden". */
  findings: "shown",
  /** The id of the section that fills the window, if one does. */
  enlarged: "",
  theme: "light",
  /** How each table is sorted, searched and limited, as a query string. */
  tables: "",
};

/**
 * The view that the page opens on. Each value is a text or a list of texts, for the page's address.
 * @type {Readonly<typeof fixedChoices & Record<ValueChoice, string[]>>}
 */
export const OPENING = {
  ...fixedChoices,
  ...Object.fromEntries(VALUE_CHOICES.map((choice) => [choice, []])),
};

/** @type {typeof OPENING} */
export const state = { ...OPENING };

/**
 * @typedef {keyof typeof state} Choice
 * @typedef {Partial<typeof state>} Choices
 */

/** @type {Choice[]} The choices of samples by their event, time and labels. */
export const FILTERS = ["event", "range", ...VALUE_CHOICES];
/** @type {Choice[]} The choices that make up the selection. */
export const SELECTION = [...FILTERS, "zoom", "ends"];
/** @type {Choice[]} Those, and the choices of the unit in which it is shown. */
export const SCOPE = [...SELECTION, "shares", "basis"];

/** @type {{ choices: Choice[], react: () => void }[]} */
const watchers = [];
/** @type {{ choices: Choice[], forget: () => void }[]} */
const derivations = [];

/**
 * Calls `react` now, and whenever one of `choices` changes. It shows the state, and must not change it.
 * @param {Choice[]} choices
 * @param {() => void} react
 */
export function watch(choices, react) {
  watchers.push({ choices, react });
  react();
}

/**
 * A function that returns what `compute` makes of `choices`, and computes it only once for them.
 * @template Value
 * @param {Choice[]} choices
 * @param {() => Value} compute
 * @returns {() => Value}
 */
export function derived(choices, compute) {
  /** @type {{ value: Value } | undefined} */
  let known;
  derivations.push({ choices, forget: () => (known = undefined) });
  return () => (known ??= { value: compute() }).value;
}

/**
 * The choices in which `changes` differ from `base`.
 * @param {Choices} changes
 * @param {Choices} base
 */
export function differing(changes, base) {
  const choices = /** @type {Choice[]} */ (Object.keys(changes));
  return choices.filter((name) => JSON.stringify(changes[name]) !== JSON.stringify(base[name]));
}

/** @param {Choices | Record<string, string | string[]>} changes */
export function choose(changes) {
  const changed = differing(/** @type {Choices} */ (changes), state);
  Object.assign(state, changes);
  const isDue = (/** @type {Choice[]} */ choices) => choices.some((name) => changed.includes(name));
  for (const { choices, forget } of derivations) if (isDue(choices)) forget();
  for (const { choices, react } of watchers) if (isDue(choices)) react();
}

/**
 * The choices in which `values` have joined a list of the dimension `key`, or left it if all were in it.
 * @param {string} key
 * @param {"only" | "without"} list
 * @param {string[]} values
 * @returns {Choices}
 */
export function withToggled(key, list, values) {
  const toggled = new Set(values);
  const wereIn = values.every((value) => state[`${list}.${key}`].includes(value));
  const lists = valueChoices(key).map((choice) => {
    const others = state[choice].filter((value) => !toggled.has(value));
    return [choice, choice === `${list}.${key}` && !wereIn ? [...others, ...values] : others];
  });
  return Object.fromEntries(lists);
}

/**
 * Ties the input or the select that has the id of `choice` to it.
 * @param {"event" | "basis" | "shares" | "search" | "rows"} choice
 */
export function bind(choice) {
  const control = controlById(choice);
  control.addEventListener("input", () => choose({ [choice]: control.value }));
  watch([choice], () => (control.value = state[choice]));
}

const tableSettings = derived(["tables"], () => new URLSearchParams(state.tables));

/** @param {string} name A part of `state.tables`. */
export function tableSetting(name) {
  return tableSettings().get(name) ?? "";
}

/**
 * @param {string} name
 * @param {string} value
 */
export function chooseTableSetting(name, value) {
  const settings = new URLSearchParams(state.tables);
  if (value === "") settings.delete(name);
  else settings.set(name, value);
  choose({ tables: String(settings) });
}
