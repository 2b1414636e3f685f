// The table of functions.

import { frameColumns, selfAndTotalColumns } from "./columns.js";
import { costOfFrames, costsBy } from "./costs.js";
import { frameOf, frames, hasStacks, images, isCode } from "./data.js";
import { byId } from "./dom.js";
import { formatCount, matcher } from "./format.js";
import { limitFields } from "./limits.js";
import { NONE, SCOPE, choose, state, watch } from "./state.js";
import { Table } from "./table.js";

export function setUpFunctions() {
  const table = new Table(
    "Functions",
    [...selfAndTotalColumns(true), ...frameColumns("Function")],
    {
      select: (selected) => choose({ selected }),
      open: () => choose({ detail: "source", enlarged: "" }),
    },
  );
  byId("functions").append(table.root);

  /** @type {import("./costs.js").Cost[]} */
  let all = [];
  const limits = limitFields("Functions", filter, hasStacks);
  byId("function-limits").append(...limits.fields);
  const chip = byId("image-filter");
  chip.addEventListener("click", () => choose({ image: NONE }));

  function filter() {
    const [{ test, problem }, passed] = [matcher(state.search), limits.apply(all)];
    const isInImage = (/** @type {number} */ id) => [NONE, frames[id].image].includes(state.image);
    const isValid = typeof passed !== "string";
    const shown = isValid ? passed.filter(({ id }) => isInImage(id) && test(frames[id].name)) : [];
    const cause = all.length > 0 ? "No function passes the search and the filters." : undefined;
    table.show(shown, isValid ? (problem ?? cause ?? "The selection has no samples.") : passed);
    const part = shown.length < all.length ? `${formatCount(shown.length)} of ` : "";
    byId("function-count").textContent = part + formatCount(all.length);
    chip.hidden = state.image === NONE;
    chip.textContent = `${images[state.image]?.name} ×`;
  }

  watch(SCOPE, () => {
    all = costsBy(frames.length, (stack) => frameOf[stack]).filter(({ id }) => isCode(id));
    filter();
    const hasSamples = costOfFrames((frame) => frame === state.selected).total.some(Boolean);
    if (!hasSamples) choose({ selected: table.firstId });
  });
  watch(["search", "image"], filter);
  watch(["selected"], () => table.mark(state.selected));
  return table;
}
