// The table of functions.

import { frameColumns, limitFields, selfAndTotalColumns } from "./columns.js";
import { costsBy } from "./costs.js";
import { frameOf, frames, hasStacks, images, isCode } from "./data.js";
import { byId } from "./dom.js";
import { formatCount, matcher } from "./format.js";
import { NONE, SCOPE, choose, state, watch } from "./state.js";
import { Table } from "./table.js";

export function setUpFunctions() {
  const table = new Table("Functions", [...selfAndTotalColumns(), ...frameColumns("Function")], {
    select: (selected) => choose({ selected }),
    open: () => choose({ detail: "source" }),
  });
  byId("functions").append(table.root);

  /** @type {import("./costs.js").Cost[]} */
  let all = [];
  const limits = limitFields(filter, hasStacks);
  byId("function-limits").append(...limits.fields);
  const chip = byId("image-filter");
  chip.addEventListener("click", () => choose({ image: NONE }));

  function filter() {
    const matches = matcher(state.search);
    const isInImage = (/** @type {number} */ id) => [NONE, frames[id].image].includes(state.image);
    const shown = limits.apply(all).filter(({ id }) => isInImage(id) && matches(frames[id].name));
    table.show(shown, "No function passes the search and the filters.");
    const part = shown.length < all.length ? `${formatCount(shown.length)} of ` : "";
    byId("function-count").textContent = part + formatCount(all.length);
    chip.hidden = state.image === NONE;
    chip.textContent = `${images[state.image]?.name} ×`;
  }

  watch(SCOPE, () => {
    all = costsBy(frames.length, (stack) => frameOf[stack]).filter(({ id }) => isCode(id));
    filter();
  });
  watch(["search", "image"], filter);
  choose({ selected: table.firstId });
  watch(["selected"], () => table.mark(state.selected));
  return table;
}
