// The fields above a table, which hide its rows by name, count or percentage.

import { shareOf } from "./costs.js";
import { element } from "./dom.js";
import { parseCount, parsePercent } from "./format.js";
import { tableSetting } from "./state.js";

/**
 * Makes `control` a setting of the page's address, and lets Escape empty it.
 * @template {HTMLInputElement | HTMLSelectElement} Control
 * @param {string} name
 * @param {Control} control
 * @param {() => void} onChange
 */
export function field(name, control, onChange) {
  const initial = control.value;
  const set = tableSetting(name, (value) => {
    control.value = value || initial;
    onChange();
  });
  control.setAttribute("autocomplete", "off");
  control.addEventListener("input", () => set(control.value === initial ? "" : control.value));
  control.addEventListener("keydown", (event) => {
    const isEscape = /** @type {KeyboardEvent} */ (event).key === "Escape";
    if (!isEscape || initial !== "" || control.value === "") return;
    event.stopPropagation();
    set("");
  });
  return control;
}

/**
 * Fields for the least samples and percentage that a row must have on either side.
 * @param {string} table
 * @param {() => void} onChange
 * @param {boolean} hasTotals Whether the reader can limit the total instead of self.
 */
export function limitFields(table, onChange, hasTotals) {
  const part = element(
    "select",
    { "aria-label": "The cost to limit" },
    element("option", { value: "own" }, "Self"),
    element("option", { value: "total" }, "Total"),
  );
  part.hidden = !hasTotals;
  const [samples, percent] = ["samples", "percent"].map((unit) => {
    const placeholder = unit === "samples" ? "≥ samples" : "≥ %";
    const input = element("input", { placeholder, "aria-label": `Least ${unit}` });
    return field(`${table}.${unit}`, input, onChange);
  });
  /**
   * The rows that pass, or what is wrong with a field.
   * @param {import("./costs.js").Cost[]} costs
   */
  const apply = (costs) => {
    const [least, leastPercent] = [parseCount(samples.value), parsePercent(percent.value)];
    samples.ariaInvalid = String(Number.isNaN(least));
    percent.ariaInvalid = String(Number.isNaN(leastPercent));
    if (Number.isNaN(least)) return "The least samples must be a number, such as 500 or 1.5k.";
    if (Number.isNaN(leastPercent)) return "The least percentage must be a number, such as 0.5.";
    const limited = part.value === "total" ? "total" : "own";
    /** @type {(count: number, side: number) => boolean} */
    const isEnough = (count, side) => count >= least && shareOf(side, count) >= leastPercent / 100;
    return costs.filter((cost) => cost[limited].some(isEnough));
  };
  return { fields: [field(`${table}.limited`, part, onChange), samples, percent], apply };
}
