// The columns of tables, and the filters by count and percentage.

import { changeOf, formatMeasure, measure, shareOf } from "./costs.js";
import { SIDE_NAMES, frames, hasStacks, imageOf, isComparison, labelOf } from "./data.js";
import { element } from "./dom.js";
import { formatCount, formatShare } from "./format.js";

/**
 * @typedef {import("./costs.js").Cost} Cost
 *
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width A CSS grid track.
 * @property {boolean} isNumber
 * @property {(cost: Cost) => number | string} value The value by which the column sorts a row.
 * @property {(cost: Cost) => HTMLElement} cell
 */

/**
 * A cell that shows a number over a bar, which fills `share` of its width.
 * @param {string} text
 * @param {number} share
 * @param {"own" | "total"} part
 */
export function barCell(text, share, part) {
  const cell = element("span", { class: `number ${part === "own" ? "self" : "total"}` }, text);
  cell.style.setProperty("--fill", `${100 * Math.min(share, 1)}%`);
  return cell;
}

/** @param {number} change */
export function formatChange(change) {
  const size = formatMeasure(Math.abs(change));
  return change === 0 || size.startsWith("<") ? "0" : (change > 0 ? "+" : "−") + size;
}

/**
 * @param {string} title
 * @param {(id: number) => string} textOf
 * @param {"name" | "quiet"} style
 * @param {(id: number) => string} wholeText The text of the cell's tooltip.
 * @returns {Column}
 */
export function textColumn(title, textOf, style, wholeText = textOf) {
  return {
    title,
    width: style === "name" ? "minmax(8em, 2fr)" : "minmax(0, 1fr)",
    isNumber: false,
    value: ({ id }) => textOf(id),
    cell: ({ id }) => element("span", { class: style, title: wholeText(id) }, textOf(id)),
  };
}

/** @param {string} title */
export function frameColumns(title) {
  return [
    textColumn(title, labelOf, "name", (id) => frames[id].name),
    textColumn("Image", (id) => imageOf(id)?.name ?? "", "quiet"),
  ];
}

/**
 * The columns for one part of a cost. The first is the one to sort by.
 * @param {"own" | "total"} part
 * @param {string} title
 * @returns {Column[]}
 */
export function costColumns(part, title) {
  const number = { width: "5.6em", isNumber: true };
  /** @type {(title: string, side: number) => Column} */
  const measured = (title, side) => ({
    ...number,
    title,
    value: (cost) => cost[part][side],
    cell: (cost) => {
      const samples = cost[part][side];
      const text = samples > 0 ? formatMeasure(measure(side, samples)) : "";
      const cell = barCell(text, shareOf(side, samples), part);
      cell.title = `${formatCount(samples)} samples, ${formatShare(shareOf(side, samples))}`;
      return cell;
    },
  });
  if (!isComparison) {
    /** @type {(cost: Cost) => HTMLElement} */
    const cell = ({ [part]: [samples] }) =>
      element("span", { class: "number quiet" }, samples > 0 ? formatCount(samples) : "");
    const share = measured(title, 0);
    return [share, { ...share, title: "Samples", width: "6.2em", cell }];
  }
  /** @type {Column} */
  const change = {
    ...number,
    title: `Δ ${title}`,
    width: "6.2em",
    value: (cost) => Math.abs(changeOf(cost[part])),
    cell: (cost) => {
      const growth = changeOf(cost[part]);
      const style = growth === 0 ? "quiet" : growth > 0 ? "worse" : "better";
      return element("span", { class: `number ${style}` }, formatChange(growth));
    },
  };
  return [change, ...SIDE_NAMES.map(measured)];
}

/** The columns for the self cost and, if stacks were recorded, for the total cost. */
export function selfAndTotalColumns() {
  return [...costColumns("own", "Self"), ...(hasStacks ? costColumns("total", "Total") : [])];
}

/**
 * Fields for the least samples and percentage that a row must have on either side.
 * @param {() => void} onChange
 * @param {boolean} hasTotals Whether the reader can limit the total instead of self.
 */
export function limitFields(onChange, hasTotals) {
  const part = element(
    "select",
    { "aria-label": "The cost to limit" },
    element("option", { value: "own" }, "Self"),
    element("option", { value: "total" }, "Total"),
  );
  part.hidden = !hasTotals;
  const [samples, percent] = ["samples", "percent"].map((unit) =>
    element("input", {
      inputmode: "decimal",
      placeholder: unit === "samples" ? "≥ samples" : "≥ %",
      "aria-label": `Least ${unit}`,
    }),
  );
  const fields = [part, samples, percent];
  for (const field of fields) field.addEventListener("input", onChange);
  /** @param {Cost[]} costs */
  const apply = (costs) => {
    const least = parseFloat(samples.value.replaceAll(",", "")) || 0;
    const leastShare = (parseFloat(percent.value.replace(",", ".")) || 0) / 100;
    const limited = part.value === "own" ? "own" : "total";
    /** @type {(count: number, side: number) => boolean} */
    const isEnough = (count, side) => count >= least && shareOf(side, count) >= leastShare;
    return costs.filter((cost) => cost[limited].some(isEnough));
  };
  return { fields, apply };
}
