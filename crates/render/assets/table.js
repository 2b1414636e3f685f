// A table of costs that sorts by any of its columns.

import { NONE } from "./data.js";
import { button, element, onKeys } from "./dom.js";
import { RowList } from "./rows.js";
import { chooseTableSetting, tableSetting } from "./state.js";

export class Table {
  /** @type {import("./costs.js").Cost[]} */
  #costs = [];
  #columns;
  #titles;
  #marked = NONE;
  #orderSetting;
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
      const cell = element(
        "span",
        { role: "columnheader", class: isNumber ? "number" : "" },
        button({}, title, () => this.#sortBy(index)),
      );
      cell.classList.toggle("lesser", Boolean(isLesser));
      return cell;
    });
    this.#orderSetting = `${label}.sort`;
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
   * Call it also when the tables' settings have changed.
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
   * Takes the focus.
   * @param {number} [index] A row to move the cursor to.
   */
  focus(index) {
    this.#rows.scroller.focus();
    if (index !== undefined) this.#rows.moveTo(index);
  }

  /** The setting is a column's number, with a plus before it for an ascending order. */
  get #order() {
    const setting = tableSetting(this.#orderSetting);
    const column = Number(setting) in this.#columns ? Number(setting) : 0;
    return { column, isDescending: !setting.startsWith("+") };
  }

  /** @param {number} index */
  #sortBy(index) {
    const isAgain = index === this.#order.column;
    const isDescending = isAgain ? !this.#order.isDescending : this.#columns[index].isNumber;
    chooseTableSetting(this.#orderSetting, isDescending ? String(index || "") : `+${index}`);
  }

  #sort() {
    const { column, isDescending } = this.#order;
    const { value } = this.#columns[column];
    const sign = isDescending ? -1 : 1;
    const keyed = this.#costs.map((cost) => ({ cost, key: value(cost) }));
    keyed.sort((a, b) => {
      if (a.key !== b.key) return a.key < b.key ? -sign : sign;
      return b.cost.total[0] - a.cost.total[0] || a.cost.id - b.cost.id;
    });
    this.#costs = keyed.map(({ cost }) => cost);
    const order = isDescending ? "descending" : "ascending";
    this.#titles.forEach((title, at) => (title.ariaSort = at === column ? order : null));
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
