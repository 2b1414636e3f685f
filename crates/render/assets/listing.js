// A function's source or assembly on one side, with the cost of each line.

import { barCell } from "./columns.js";
import { formatMeasure, functionCosts, measure } from "./costs.js";
import { NONE, SIDE_NAMES, isComparison, listings, profiles } from "./data.js";
import { element, onKeys } from "./dom.js";
import { formatCount, formatMany } from "./format.js";
import { costsOfAddresses } from "./line-costs.js";
import { RowList } from "./rows.js";

/** @typedef {import("./data.js").Line | { caption: string, isNote?: boolean }} Entry */

const NUMBER_WIDTH = 68;

export class ListingView {
  /** @type {Entry[]} */
  #entries = [];
  /** @type {number[]} The indexes of the entries that have a cost, the hottest first. */
  #hottest = [];
  /** The function's own samples, and those in its calls. */
  cost = [0, 0];
  /** @type {number[][]} The same for each entry. */
  #costs = [];
  #fullBars = [0, 0];
  /** @type {string | undefined} Why there are no lines. */
  absence;
  #rows = new RowList((index) => this.#row(index));
  #nothing = element("p", { class: "nothing" });
  /** What may be wrong with the lines. It stays in view while they scroll. */
  #warning = element("p", { class: "note" });
  #side;
  #kind;
  #hasCalls;

  /**
   * @param {number} side
   * @param {"source" | "assembly"} kind
   */
  constructor(side, kind) {
    this.#side = side;
    this.#kind = kind;
    this.#hasCalls = profiles[side].callers === "stacks";
    const numbers = ["Self", ...(isComparison ? [] : ["Samples"])];
    if (this.#hasCalls) numbers.push("In calls");
    const titles = element(
      "div",
      { class: "titles" },
      ...numbers.map((title) => element("span", { class: "number" }, title)),
      element("span", { class: "number" }, kind === "source" ? "Line" : "Address"),
      element("b", {}, isComparison ? SIDE_NAMES[side] : ""),
    );
    const { scroller } = this.#rows;
    scroller.role = "listbox";
    scroller.ariaLabel = kind;
    this.root = element("div", { class: "side table listing" });
    this.root.append(this.#warning, titles, this.#nothing, scroller);
    onKeys(scroller, { n: () => this.#stepByHeat(1), p: () => this.#stepByHeat(-1) });
  }

  /**
   * Finds the lines of a function, and their costs.
   * @param {number} frame
   */
  measure(frame) {
    const listing = listings[this.#side].find((other) => other.frame === frame);
    const blocks =
      this.#kind === "source" ? listing?.source : listing?.assembly && [listing.assembly];
    const entries =
      listing && blocks ? entriesOf(blocks, listing.versions) : this.#whyUnlisted(frame);
    const warnings = new Set(typeof entries === "string" ? [] : blocks?.map(({ note }) => note));
    this.#warning.textContent = [...warnings].filter(Boolean).join("\n");
    this.#entries = typeof entries === "string" ? [] : entries;
    this.absence = typeof entries === "string" ? entries : undefined;
    const [first, end] = listing?.addresses ?? [0, 0];
    const all = Array.from({ length: end - first }, (_, at) => first + at);
    [this.cost] = costsOfAddresses(this.#side, [all]);
    const addresses = this.#entries.map((entry) => ("addresses" in entry && entry.addresses) || []);
    this.#costs = costsOfAddresses(this.#side, addresses);
  }

  /**
   * Shows them, around the hottest line.
   * @param {number[]} fullBars The measures of own samples and of calls that fill a bar.
   */
  show(fullBars) {
    const costs = this.#costs;
    this.#fullBars = fullBars;
    this.#nothing.hidden = this.absence === undefined;
    this.#nothing.textContent = this.absence ?? "";
    const unlisted = costs.reduce((rest, [own]) => rest - own, this.cost[0]);
    if (unlisted > 0 && unlisted < this.cost[0]) {
      const caption = `Not shown here: ${formatMany(unlisted, "sample")} of its own.`;
      this.#entries.push({ caption, isNote: true });
    }
    const heat = (/** @type {number} */ index) => costs[index][0] + costs[index][1];
    this.#hottest = [...costs.keys()].filter((index) => heat(index) > 0);
    this.#hottest.sort((a, b) => heat(b) - heat(a));
    const digits = this.#entries.reduce(
      (most, e) => Math.max(most, "at" in e ? e.at.length : 0),
      0,
    );
    const numbers = 1 + Number(!isComparison) + Number(this.#hasCalls);
    const at = Math.max(16 + 7.5 * digits, this.#kind === "source" ? 44 : 68);
    const columns = `repeat(${numbers}, ${NUMBER_WIDTH}px) ${at}px 1fr max-content`;
    this.root.style.setProperty("--columns", columns);
    this.#rows.reset(this.#entries.length);
    this.#rows.place(this.#hottest[0] ?? NONE, "middle");
  }

  /** @param {number} frame */
  #whyUnlisted(frame) {
    if (frame === NONE) return "No function is selected.";
    return functionCosts().some(({ id, total }) => id === frame && total[this.#side] > 0)
      ? "Only the hottest functions are listed. For this one, use opreport -i or opannotate."
      : "It was not sampled.";
  }

  /** @param {number} step */
  #stepByHeat(step) {
    const next = this.#hottest[this.#hottest.indexOf(this.#rows.cursor) + step];
    if (next !== undefined) this.#rows.place(next, "middle");
  }

  /** @param {number} index */
  #row(index) {
    const entry = this.#entries[index];
    if ("caption" in entry) {
      const style = entry.isNote ? "caption note" : "caption";
      return element("div", { role: "option", class: style }, entry.caption.replaceAll("\n", " "));
    }
    const [own, calls] = this.#costs[index];
    // The bars are relative to the function. Relative to the total, most would be too short to see.
    /** @type {(samples: number, full: number, part: "own" | "total") => HTMLElement} */
    const bar = (samples, full, part) => {
      const value = measure(this.#side, samples);
      return barCell(samples > 0 ? formatMeasure(value) : "", value / (full || 1), part);
    };
    const count = element("span", { class: "number quiet" }, own > 0 ? formatCount(own) : "");
    const numbers = [
      bar(own, this.#fullBars[0], "own"),
      ...(isComparison ? [] : [count]),
      ...(this.#hasCalls ? [bar(calls, this.#fullBars[1], "total")] : []),
      element("span", { class: "number quiet" }, entry.at),
    ];
    // The figures stay below their titles while the text scrolls sideways.
    numbers.forEach((cell, at) => (cell.style.left = `${at * NUMBER_WIDTH}px`));
    const from = element("span", { class: "from" }, entry.from ?? "");
    return element("div", { role: "option" }, ...numbers, element("span", {}, entry.text), from);
  }
}

/**
 * The lines of `blocks` below their captions, or why there are none.
 * @param {import("./data.js").Block[]} blocks
 * @param {number} versions
 * @returns {Entry[] | string}
 */
function entriesOf(blocks, versions) {
  if (blocks.every(({ lines }) => lines.length === 0))
    return blocks.map(({ note }) => note).join("\n");
  const version = versions > 1 ? ` (only the hottest of its ${versions} versions)` : "";
  return blocks.flatMap(({ title, note, lines }) => [
    { caption: title + version, isNote: note !== null },
    ...lines.map((line) => line ?? { caption: "⋯" }),
  ]);
}
