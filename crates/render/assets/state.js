// What the reader has chosen. Panes watch it, and never call one another.

import { labels } from "./data.js";
import { controlById } from "./dom.js";

/** Stands for no frame and no image, and for all tasks. */
export const NONE = -1;

/**
 * The choice that holds the chosen values of the label `key`, as a JSON array or nothing for all.
 * @param {string} key
 * @returns {`label.${string}`}
 */
export function labelChoice(key) {
  return `label.${key}`;
}

export const LABEL_CHOICES = labels.map(({ key }) => labelChoice(key));

const fixedChoices = {
  event: 0,
  /** The one thread or CPU that is shown, as an index into `tasks`, or NONE for all. */
  task: NONE,
  /** The seconds that are chosen, as `FROM..TO`, or nothing for all. */
  range: "",
  /** The stack that every pane is zoomed to. */
  zoom: 0,
  /** What percentages are of: "all" or "selection". */
  shares: "all",
  /** The image whose functions are listed. */
  image: NONE,
  /** The frame whose details are shown. */
  selected: NONE,
  search: "",
  /** What a comparison compares: "share" or "amount". */
  basis: "amount",
  /** What the flame graph starts with: "callers" or "hot". */
  top: "callers",
  /** The frames that the inverted flame graph is zoomed to, with dots between them. */
  path: "",
  /** The ids of the two panels that are open. */
  overview: "flame",
  detail: "calls",
  /** The id of the section that fills the window, if one does. */
  enlarged: "",
  theme: "light",
  /** How each table is sorted, searched and limited, as a query string. */
  tables: "",
};

/**
 * Each value is a number or a text, so that the page's address can hold it.
 * @type {typeof fixedChoices & Record<`label.${string}`, string>}
 */
export const state = {
  ...fixedChoices,
  ...Object.fromEntries(LABEL_CHOICES.map((choice) => [choice, ""])),
};

/** @typedef {keyof typeof state} Choice */

/** @type {Choice[]} The choices that decide which samples have weight. */
export const FILTERS = ["event", "task", "range", ...LABEL_CHOICES];
/** @type {Choice[]} The choices that decide which samples are counted, and in what unit. */
export const SCOPE = [...FILTERS, "zoom", "shares", "basis"];

/** @type {{ choices: Choice[], react: () => void }[]} */
const watchers = [];
/** @type {Set<(typeof watchers)[number]>} */
const due = new Set();
let isReacting = false;

/**
 * Calls `react` now, and whenever one of `choices` changes. Watchers take their turns in the order
 * in which they came, also after one of them has chosen something.
 * @param {Choice[]} choices
 * @param {() => void} react
 */
export function watch(choices, react) {
  watchers.push({ choices, react });
  react();
}

/** @param {Partial<typeof state>} changes */
export function choose(changes) {
  const before = { ...state };
  Object.assign(state, changes);
  const hasChanged = (/** @type {Choice} */ choice) => before[choice] !== state[choice];
  for (const watcher of watchers) if (watcher.choices.some(hasChanged)) due.add(watcher);
  if (isReacting) return;
  isReacting = true;
  try {
    for (let next; (next = watchers.find((watcher) => due.delete(watcher)));) next.react();
  } finally {
    isReacting = false;
  }
}

/**
 * Ties the input or the select that has the id of `choice` to it.
 * @param {Choice} choice
 */
export function bind(choice) {
  const control = controlById(choice);
  const parse = typeof state[choice] === "number" ? Number : String;
  const typed = () => /** @type {Partial<typeof state>} */ ({ [choice]: parse(control.value) });
  control.addEventListener("input", () => choose(typed()));
  watch([choice], () => (control.value = String(state[choice])));
}

/**
 * A part of `state.tables`. `react` is called whenever it changes.
 * @param {string} name
 * @param {(value: string) => void} react
 * @returns {(value: string) => void} The function that changes it.
 */
export function tableSetting(name, react) {
  let last = "";
  watch(["tables"], () => {
    const value = new URLSearchParams(state.tables).get(name) ?? "";
    if (value !== last) react((last = value));
  });
  return (value) => {
    const settings = new URLSearchParams(state.tables);
    if (value === "") settings.delete(name);
    else settings.set(name, value);
    choose({ tables: String(settings) });
  };
}
