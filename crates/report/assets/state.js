// What the reader has chosen. Panes watch it, and never call one another.

/** Stands for no frame and no image, and for all tasks. */
export const NONE = -1;

export const state = {
  event: 0,
  /** The column of the one thread or CPU that is shown, or NONE for all. */
  task: NONE,
  /** The stack that every pane is narrowed to. */
  zoom: 0,
  /** The image whose functions are listed. */
  image: NONE,
  /** The frame whose details are shown. */
  selected: NONE,
  search: "",
  /** The functions that are listed where some are Python's: "python" or "all". */
  language: "python",
  /** What a comparison compares: "share" or "amount". */
  basis: "share",
  /** The ids of the two panels that are open. */
  overview: "flame",
  detail: "calls",
  /** The id of the section that fills the window, if one does. */
  enlarged: "",
  theme: "light",
};

/** @typedef {keyof typeof state} Choice */

/** @type {Choice[]} The choices that decide which samples are counted, and in what unit. */
export const SCOPE = ["event", "task", "zoom", "basis"];

/** @type {{ choices: Choice[], react: () => void }[]} */
const watchers = [];

/**
 * Calls `react` now, and whenever one of `choices` changes.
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
  for (const { react } of watchers.filter(({ choices }) => choices.some(hasChanged))) react();
}
