// The fields above a table, which hide its rows by name, count or percentage.

import { baseOfShares } from "./costs.js";
import { profiles } from "./data.js";
import { element } from "./dom.js";
import { parseCount, parsePercent } from "./format.js";
import { chooseTableSetting, tableSetting, watch } from "./state.js";

/**
 * Ties `control` to a table's setting, and lets Escape empty it.
 * @template {HTMLInputElement | HTMLSelectElement} Control
 * @param {string} name
 * @param {Control} control
 */
export function field(name, control) {
  const initial = control.value;
  watch(["tables"], () => (control.value = tableSetting(name) || initial));
  control.setAttribute("autocomplete", "off");
  control.addEventListener("input", () =>
    chooseTableSetting(name, control.value === initial ? "" : control.value),
  );
  control.addEventListener("keydown", (event) => {
    const isEscape = /** @type {KeyboardEvent} */ (event).key === "Escape";
    if (!isEscape || initial !== "" || control.value === "") return;
    event.stopPropagation();
    chooseTableSetting(name, "");
  });
  return control;
}

const LIMIT_PARSERS = { samples: parseCount, percent: parsePercent };

/**
 * Fields for the least samples and percentage that a row must have on either side.
 * @param {string} table
 * @param {boolean} hasTotals Whether the reader can limit the total instead of self.
 */
export function limitFields(table, hasTotals) {
  const part = element(
    "select",
    { "aria-label": "The cost to limit" },
    element("option", { value: "own" }, "Self"),
    element("option", { value: "total" }, "Total"),
  );
  part.hidden = !hasTotals;
  const inputs = Object.entries(LIMIT_PARSERS).map(([unit, parse]) => {
    const placeholder = unit === "samples" ? "≥ samples" : "≥ %";
    const input = element("input", { placeholder, "aria-label": `Least ${unit}` });
    field(`${table}.${unit}`, input);
    watch(["tables"], () => (input.ariaInvalid = String(Number.isNaN(parse(input.value)))));
    return input;
  });
  return [field(`${table}.limited`, part), ...inputs];
}

/**
 * What the fields of `table` ask for, as the least samples on each side, or what is wrong with one.
 * @param {string} table
 * @returns {{ part: "own" | "total", least: number[], problem?: string }}
 */
export function limitOf(table) {
  const [samples, percent] = Object.entries(LIMIT_PARSERS).map(([unit, parse]) =>
    parse(tableSetting(`${table}.${unit}`)),
  );
  let problem;
  if (Number.isNaN(percent)) problem = "The least percentage must be a number, such as 0.5.";
  if (Number.isNaN(samples)) problem = "The least samples must be a number, such as 500 or 1.5k.";
  const least = profiles.map((_, side) => Math.max(samples, (percent * baseOfShares(side)) / 100));
  return {
    part: tableSetting(`${table}.limited`) === "total" ? "total" : "own",
    // A product such as 1.1 * 1000 comes out a little too large.
    least: least.map((count) => (Number.isNaN(count) ? Infinity : Math.ceil(count - 1e-6))),
    problem,
  };
}

/**
 * @param {import("./costs.js").Cost[]} costs
 * @param {ReturnType<typeof limitOf>} limit
 */
export function withinLimit(costs, { part, least }) {
  return costs.filter((cost) => cost[part].some((samples, side) => samples >= least[side]));
}
