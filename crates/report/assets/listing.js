// A function's source or assembly on one side, with the cost of each line.

import { barCell } from "./columns.js";
import { weights } from "./costs.js";
import { SIDE_NAMES, frameOf, isComparison, listings, profiles } from "./data.js";
import { element, onKeys } from "./dom.js";
import { formatCount, formatMany, formatShare } from "./format.js";
import { RowList } from "./rows.js";
import { NONE, state } from "./state.js";

/** @typedef {import("./data.js").Line | { caption: string, isNote?: boolean }} Entry */

export class ListingView {
  /** @type {Entry[]} */
  #entries = [];
  /** @type {number[]} The indexes of the entries that have a cost, the hottest first. */
  #hottest = [];
  /** The function's own samples, and those in its calls. */
  #cost = [0, 0];
  /** The total that percentages are relative to. */
  #whole = 0;
  #rows = new RowList((index) => this.#row(this.#entries[index]));
  #nothing = element("p", { class: "nothing" });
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
    this.root = element("div", { class: "side table listing" }, titles, this.#nothing, scroller);
    onKeys(scroller, { n: () => this.#stepByHeat(1), p: () => this.#stepByHeat(-1) });
  }

  /** Shows the selected function, around its hottest line. */
  refresh() {
    const listing = listings[this.#side].find(({ frame }) => frame === state.selected);
    const columns = profiles[this.#side].columns.filter(({ event }) => event === state.event);
    this.#whole = columns.reduce((sum, { total }) => sum + total, 0);
    this.#cost = costNow(listing?.cost);
    const entries = this.#entriesOf(listing);
    this.#entries = typeof entries === "string" ? [] : entries;
    this.#nothing.hidden = typeof entries !== "string";
    this.#nothing.textContent = typeof entries === "string" ? entries : "";

    const costs = this.#entries.map((entry) => costNow("cost" in entry ? entry.cost : []));
    const unlisted = costs.reduce((rest, [own]) => rest - own, this.#cost[0]);
    if (unlisted > 0 && unlisted < this.#cost[0]) {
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
    this.root.style.setProperty("--columns", `repeat(${numbers}, 68px) ${at}px 1fr max-content`);
    this.#rows.reset(this.#entries.length);
    this.#rows.place(this.#hottest[0] ?? NONE, "middle");
  }

  /**
   * The lines, or why there are none.
   * @param {import("./data.js").Listing | undefined} listing
   * @returns {Entry[] | string}
   */
  #entriesOf(listing) {
    const blocks =
      this.#kind === "source" ? listing?.source : listing?.assembly && [listing.assembly];
    if (!listing || !blocks) {
      return frameOf.some(
        (frame, stack) => frame === state.selected && weights[this.#side].total[stack] > 0,
      )
        ? "Only the hottest functions are listed. For this one, use opreport -i or opannotate."
        : "It was not sampled.";
    }
    if (blocks.every(({ lines }) => lines.length === 0))
      return blocks.map(({ note }) => note).join("\n");
    const { versions } = listing;
    const version = versions > 1 ? ` (only the hottest of its ${versions} versions)` : "";
    return blocks.flatMap(({ title, note, lines }) => [
      { caption: title + version },
      ...(note ? [{ caption: note, isNote: true }] : []),
      ...lines.map((line) => line ?? { caption: "⋯" }),
    ]);
  }

  /** @param {number} step */
  #stepByHeat(step) {
    const next = this.#hottest[this.#hottest.indexOf(this.#rows.cursor) + step];
    if (next !== undefined) this.#rows.place(next, "middle");
  }

  /** @param {Entry} entry */
  #row(entry) {
    if ("caption" in entry) {
      const style = entry.isNote ? "caption note" : "caption";
      return element("div", { role: "option", class: style }, entry.caption.replaceAll("\n", " "));
    }
    const [own, calls] = costNow(entry.cost);
    // The bars are relative to the function. Relative to the total, most would be too short to see.
    /** @type {(samples: number, of: number, part: "own" | "total") => HTMLElement} */
    const bar = (samples, of, part) =>
      barCell(samples > 0 ? formatShare(samples / this.#whole) : "", samples / (of || 1), part);
    const count = element("span", { class: "number quiet" }, own > 0 ? formatCount(own) : "");
    return element(
      "div",
      { role: "option" },
      bar(own, this.#cost[0], "own"),
      ...(isComparison ? [] : [count]),
      ...(this.#hasCalls ? [bar(calls, this.#cost[1], "total")] : []),
      element("span", { class: "number quiet" }, entry.at),
      element("span", {}, entry.text),
      element("span", { class: "from" }, entry.from ?? ""),
    );
  }
}

/** @param {number[] | undefined} cost */
function costNow(cost = []) {
  return [cost[2 * state.event] ?? 0, cost[2 * state.event + 1] ?? 0];
}
