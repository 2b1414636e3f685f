// The columns of tables.

import { changeOf, fillOf, formatMeasure, measure, shareOf } from "./costs.js";
import { SIDE_NAMES, frames, hasStacks, imageOf, isComparison, labelOf } from "./data.js";
import { element } from "./dom.js";
import { formatCount, formatShare } from "./format.js";
import {
  clearChange,
  describeEstimate,
  leadingEstimate,
  verdictOf,
  weightOfChange,
} from "./verdicts.js";

/**
 * @typedef {import("./costs.js").Cost} Cost
 *
 * @typedef {object} Column
 * @property {string} title
 * @property {string} width A CSS grid track.
 * @property {boolean} isNumber
 * @property {boolean} [isLesser] Whether a narrow table does without it.
 * @property {(cost: Cost) => number | string} value The value by which the column sorts a row.
 * @property {(cost: Cost) => HTMLElement} cell
 */

/** The styles of what shrank, of what is within noise, and of what grew. */
const CHANGE_STYLES = ["better", "quiet", "worse"];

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
    width: style === "name" ? "minmax(9em, 2fr)" : "minmax(0, var(--lesser, 1fr))",
    isNumber: false,
    isLesser: style === "quiet",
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
 * @param {(id: number) => number} judged The frame whose verdict a row goes by.
 * @returns {Column[]}
 */
export function costColumns(part, title, judged = () => 0) {
  const number = { width: isComparison ? "4.9em" : "5.2em", isNumber: true };
  /** @type {(title: string, side: number) => Column} */
  const measured = (title, side) => ({
    ...number,
    title,
    value: (cost) => cost[part][side],
    cell: (cost) => {
      const samples = cost[part][side];
      const text = samples > 0 ? formatMeasure(measure(side, samples)) : "";
      const cell = barCell(text, fillOf(side, samples), part);
      cell.title = `${formatCount(samples)} samples, ${formatShare(shareOf(side, samples))}`;
      return cell;
    },
  });
  if (!isComparison) {
    /** @type {(cost: Cost) => HTMLElement} */
    const cell = ({ [part]: [samples] }) =>
      element("span", { class: "number quiet" }, samples > 0 ? formatCount(samples) : "");
    const share = measured(title, 0);
    return [
      share,
      { ...share, title: "Samples", width: "var(--lesser, 5.8em)", isLesser: true, cell },
    ];
  }
  /** @type {Column} */
  const change = {
    ...number,
    title: `Δ ${title}`,
    width: "5.9em",
    value: (cost) => Math.abs(changeOf(cost[part])),
    cell: (cost) => {
      const style = CHANGE_STYLES[1 + clearChange(judged(cost.id), part, cost[part])];
      return element("span", { class: `number ${style}` }, formatChange(changeOf(cost[part])));
    },
  };
  return [change, ...SIDE_NAMES.map(measured)];
}

/**
 * The columns for the self cost and, if stacks were recorded, for the total cost.
 * @param {boolean} areFunctions Whether the rows are frames, which have verdicts.
 */
export function selfAndTotalColumns(areFunctions) {
  const judged = (/** @type {number} */ id) => (areFunctions ? id : 0);
  return [
    ...(isComparison && areFunctions ? [verdictColumn()] : []),
    ...costColumns("own", "Self", judged),
    ...(hasStacks ? costColumns("total", "Total", judged) : []),
  ];
}

/** @returns {Column} */
function verdictColumn() {
  return {
    title: "Verdict",
    width: "6.5em",
    isNumber: false,
    value: weightOfChange,
    cell: ({ id }) => {
      const estimate = leadingEstimate(id);
      if (!estimate) return element("span", {});
      const text = verdictOf(estimate);
      const style = CHANGE_STYLES[1 + Number(text === "slower") - Number(text === "faster")];
      return element("span", { class: style, title: describeEstimate(estimate) }, text);
    },
  };
}
