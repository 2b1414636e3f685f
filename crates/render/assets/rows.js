// A scrolling list with a cursor. Only the rows in view exist, so its length costs nothing.

import { NONE } from "./data.js";
import { element, onKeys } from "./dom.js";

const ROW_HEIGHT = 22;
let rowListCount = 0;

export class RowList {
  #length = 0;
  #id = `rows-${rowListCount++}`;
  #content = element("div", { role: "presentation" });
  #render;
  #onMove;
  cursor = NONE;
  scroller = element("div", { class: "rows", tabindex: "0" }, this.#content);

  /**
   * @param {(index: number) => HTMLElement} render
   * @param {(index: number) => void} onMove Called when the reader moves the cursor.
   */
  constructor(render, onMove = () => {}) {
    this.#render = render;
    this.#onMove = onMove;
    this.scroller.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(this.scroller);
    const page = () => Math.max(1, Math.floor(this.scroller.clientHeight / ROW_HEIGHT) - 1);
    onKeys(this.scroller, {
      ArrowDown: () => this.moveTo(this.cursor + 1),
      ArrowUp: () => this.moveTo(this.cursor - 1),
      PageDown: () => this.moveTo(this.cursor + page()),
      PageUp: () => this.moveTo(this.cursor - page()),
      Home: () => this.moveTo(0),
      End: () => this.moveTo(Infinity),
    });
  }

  /**
   * Replaces the rows, and scrolls to the first.
   * @param {number} length
   */
  reset(length) {
    this.#length = length;
    this.#content.style.height = `${length * ROW_HEIGHT}px`;
    this.cursor = NONE;
    this.scroller.scrollTop = 0;
    this.#draw();
  }

  /** @param {number} index */
  moveTo(index) {
    if (this.#length === 0) return;
    this.place(Math.max(0, Math.min(index, this.#length - 1)), "near");
    this.#onMove(this.cursor);
  }

  /**
   * Puts the cursor on a row, or on none. `where` says where in the view that row should be.
   * @param {number} index
   * @param {"near" | "middle" | "anywhere"} where
   */
  place(index, where) {
    this.cursor = index;
    const { scrollTop, clientHeight } = this.scroller;
    const top = index * ROW_HEIGHT;
    if (index !== NONE && where !== "anywhere") {
      const near = Math.min(top, Math.max(scrollTop, top + ROW_HEIGHT - clientHeight));
      this.scroller.scrollTop = where === "near" ? near : top - clientHeight / 2;
    }
    this.#draw();
  }

  /**
   * The index of the row that a click is on.
   * @param {MouseEvent} event
   */
  rowAt(event) {
    const y = event.clientY - this.#content.getBoundingClientRect().top;
    const index = Math.floor(y / ROW_HEIGHT);
    return index >= 0 && index < this.#length ? index : NONE;
  }

  #draw() {
    const { scrollTop, clientHeight } = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT) - 2);
    const end = Math.min(this.#length, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT) + 2);
    const rows = [];
    for (let index = first; index < end; index++) {
      const row = this.#render(index);
      row.id = `${this.#id}-${index}`;
      row.classList.add("row");
      row.style.height = row.style.lineHeight = `${ROW_HEIGHT}px`;
      row.ariaSelected = String(index === this.cursor);
      rows.push(row);
    }
    this.#content.style.paddingTop = `${first * ROW_HEIGHT}px`;
    this.#content.replaceChildren(...rows);
    this.scroller.setAttribute("aria-activedescendant", `${this.#id}-${this.cursor}`);
  }
}
