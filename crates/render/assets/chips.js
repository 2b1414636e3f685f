// The list of all that the reader has chosen, from which each choice can be removed.

import { dimensions } from "./cells.js";
import { latencies } from "./data.js";
import { button, byId, element } from "./dom.js";
import { abbreviate } from "./format.js";
import { describeRange } from "./moments.js";
import { nameInKey } from "./names.js";
import { valueNamer } from "./pickers.js";
import { chosenRange } from "./selection.js";
import { OPENING, SELECTION, choose, differing, state, valueChoices, watch } from "./state.js";

/** @typedef {import("./state.js").Choice} Choice */

const MOST_VALUES_NAMED = 3;

/**
 * The one range that `values` make up, if they are adjacent buckets of durations.
 * @param {string[]} values
 */
export function asOneLatencyRange(values) {
  const first = latencies.findIndex(({ value }) => values.includes(value));
  const run = first < 0 ? [] : latencies.slice(first, first + values.length);
  if (run.length < values.length || !run.every(({ value }) => values.includes(value))) return;
  const end = run.at(-1) === latencies.at(-1) ? "" : run.at(-1)?.value.split("..")[1];
  return `${run[0].value.split("..")[0]}..${end}`;
}

/**
 * @param {string} key
 * @param {string[]} values
 */
function describeValues(key, values) {
  const named = values.slice(0, MOST_VALUES_NAMED).map(valueNamer(key)).join(", ");
  const more = values.length - MOST_VALUES_NAMED;
  const range = key === "latency" ? asOneLatencyRange(values) : undefined;
  return `${key}: ${range ?? named + (more > 0 ? ` and ${more} more` : "")}`;
}

/** The choices that are made, in the order in which Escape removes them. */
function madeChoices() {
  const name = (/** @type {string} */ key) => abbreviate(nameInKey(key));
  /** @type {[Choice, () => string][]} */
  const all = [
    ["search", () => `search: ${state.search}`],
    ["image", () => `functions of ${state.image}`],
    ["ends", () => `ending in ${state.ends.map(name).reverse().join(" › ")}`],
    ["zoom", () => `zoom: ${name(state.zoom[state.zoom.length - 1])}`],
    ["range", () => `time: ${describeRange(chosenRange() ?? [])}`],
  ];
  for (const { key } of dimensions) {
    const [only, without] = valueChoices(key);
    all.push([only, () => describeValues(key, state[only])]);
    all.push([without, () => `without ${describeValues(key, state[without])}`]);
  }
  const made = differing(state, OPENING);
  return all.filter(([choice]) => made.includes(choice));
}

/** @param {Choice[]} choices */
function removeChoices(choices) {
  choose(Object.fromEntries(choices.map((choice) => [choice, OPENING[choice]])));
}

/** Removes the first choice that is made, and returns whether there was one. */
export function removeOneChoice() {
  const first = madeChoices().slice(0, 1);
  removeChoices(first.map(([choice]) => choice));
  return first.length > 0;
}

export function setUpChips() {
  watch([...SELECTION, "search", "image"], () => {
    const made = madeChoices().reverse();
    const chips = made.map(([choice, describe]) => {
      const title = `Remove: ${describe()}`;
      const chip = button({ class: "chip", title }, "", () => removeChoices([choice]));
      chip.append(element("span", {}, describe()));
      return chip;
    });
    const removeAll = () => removeChoices(made.map(([choice]) => choice));
    if (made.length > 1) chips.push(button({}, "Remove all", removeAll));
    byId("chips").replaceChildren(...(made.length > 0 ? chips : ["nothing, so all samples count"]));
  });
}
