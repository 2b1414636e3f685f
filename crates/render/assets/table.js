// A table of costs that sorts by any of its columns.

import { element, onKeys } from "./dom.js";
import { RowList } from "./rows.js";
import { NONE, tableSetting } from "./state.js";

export class Table {
  /** @type {import("./costs.js").Cost[]} */
  #costs = [];
  #columns;
  #titles;
  #sortedBy = 0;
  #isDescending = true;
  #marked = NONE;
  #setOrder;
  #rows;
  #nothing = element("p", { class: "nothing" });

  /**
   * @param {string} label
   * @param {import("./columns.js").Column[]} columns
   * @param {object} actions What to do with the id of a row.
   * @param {(id: number) => void} actions.open Called on Enter, and on a click without `select`.
   * @param {(id: number) => void} [actions.select] Called when the cursor comes to the row.
   */
  constructor(label, columns, { open, select }) {
    this.#columns = columns;
    this.#rows = new RowList(
      (index) => this.#row(index),
      (index) => select?.(this.#costs[index].id),
    );
    this.#titles = columns.map(({ title, isNumber, isLesser }, index) => {
      const button = element("button", {}, title);
      button.addEventListener("click", () => this.#sortBy(index));
      const cell = element(
        "span",
        { role: "columnheader", class: isNumber ? "number" : "" },
        button,
      );
      cell.classList.toggle("lesser", Boolean(isLesser));
      return cell;
    });
    // The setting is a column's number, with a plus before it for an ascending order.
    this.#setOrder = tableSetting(`${label}.sort`, (order) => {
      this.#sortedBy = Number(order) in columns ? Number(order) : 0;
      this.#isDescending = !order.startsWith("+");
      this.#sort();
    });
    const { scroller } = this.#rows;
    const titles = element("div", { class: "titles", role: "row" }, ...this.#titles);
    this.root = element("div", { class: "table", role: "grid", "aria-label": label });
    this.root.append(titles, this.#nothing, scroller);
    this.root.style.setProperty("--columns", columns.map(({ width }) => width).join(" "));

    const openCursor = () => this.#rows.cursor === NONE || open(this.#costs[this.#rows.cursor].id);
    scroller.role = "rowgroup";
    onKeys(scroller, { Enter: openCursor });
    scroller.addEventListener("scroll", () => (titles.scrollLeft = scroller.scrollLeft));
    scroller.addEventListener("click", (event) => {
      const index = this.#rows.rowAt(event);
      // The first click of a double click has opened a row, and another may be in its place now.
      if (index === NONE || (!select && event.detail > 1)) return;
      this.#rows.moveTo(index);
      if (!select || event.detail > 1) openCursor();
    });
  }

  /**
   * @param {import("./costs.js").Cost[]} costs
   * @param {string} nothing What to say if there are none.
   */
  show(costs, nothing) {
    this.#costs = costs;
    this.#nothing.textContent = nothing;
    this.#nothing.hidden = costs.length > 0;
    this.#sort();
  }

  /**
   * Puts the cursor on the row of `id`.
   * @param {number} id
   * @param {"near" | "anywhere"} where
   */
  mark(id, where = "near") {
    this.#marked = id;
    const index = this.#costs.findIndex((cost) => cost.id === id);
    this.#rows.place(index, where);
  }

  /**
   * Takes the focus, with the cursor on a row.
   * @param {number} index
   */
  focus(index = this.#rows.cursor) {
    this.#rows.scroller.focus();
    this.#rows.moveTo(index);
  }

  get firstId() {
    return this.#costs[0]?.id ?? NONE;
  }

  /** @param {number} index */
  #sortBy(index) {
    const isAgain = index === this.#sortedBy;
    const isDescending = isAgain ? !this.#isDescending : this.#columns[index].isNumber;
    this.#setOrder(isDescending ? String(index || "") : `+${index}`);
  }

  #sort() {
    const { value } = this.#columns[this.#sortedBy];
    const sign = this.#isDescending ? -1 : 1;
    const keyed = this.#costs.map((cost) => ({ cost, key: value(cost) }));
    keyed.sort((a, b) => {
      if (a.key !== b.key) return a.key < b.key ? -sign : sign;
      return b.cost.total[0] - a.cost.total[0] || a.cost.id - b.cost.id;
    });
    this.#costs = keyed.map(({ cost }) => cost);
    const order = this.#isDescending ? "descending" : "ascending";
    this.#titles.forEach((title, at) => (title.ariaSort = at === this.#sortedBy ? order : null));
    this.root.ariaRowCount = String(this.#costs.length + 1);
    this.#rows.reset(this.#costs.length);
    this.mark(this.#marked, "anywhere");
  }

  /** @param {number} index */
  #row(index) {
    const cells = this.#columns.map(({ cell }) => cell(this.#costs[index]));
    cells.forEach((cell, at) => {
      cell.role = "gridcell";
      cell.classList.toggle("lesser", Boolean(this.#columns[at].isLesser));
    });
    return element("div", { role: "row", "aria-rowindex": String(index + 2) }, ...cells);
  }
}
