// The table of functions, and the one that is selected.

import { frameColumns, selfAndTotalColumns } from "./columns.js";
import { functionCosts } from "./costs.js";
import { NONE, frames, hasStacks, imageOfFrame, isCode, isComparison } from "./data.js";
import { byId } from "./dom.js";
import { formatCount, matcher } from "./format.js";
import { limitFields, limitOf, withinLimit } from "./limits.js";
import { frameKey, functionOfKey, imageKeys } from "./names.js";
import { NO_SAMPLES } from "./selection.js";
import { SCOPE, choose, derived, state, watch } from "./state.js";
import { Table } from "./table.js";
import { weightOfChange } from "./verdicts.js";

const hottestFunction = derived(SCOPE, () => {
  let [hottest, most] = [NONE, -Infinity];
  for (const cost of functionCosts()) {
    const heat = isComparison ? weightOfChange(cost) : cost.own[0];
    if (heat > most || hottest === NONE) [hottest, most] = [cost.id, heat];
  }
  return hottest;
});

/** The function that the reader has selected, else the hottest. It is NONE if the page lacks it. */
export const selectedFunction = derived([...SCOPE, "selected"], () =>
  state.selected === "" ? hottestFunction() : functionOfKey(state.selected),
);

/** @param {number} frame */
export function selectFunction(frame) {
  if (isCode(frame)) choose({ selected: frameKey(frame) });
}

/** For each frame, whether it is a function that has the chosen image and passes the search. */
export const foundFunctions = derived(["search", "image"], () => {
  const { test } = matcher(state.search);
  const isInImage = (/** @type {number} */ id) =>
    state.image === "" || imageKeys[imageOfFrame[id]] === state.image;
  return frames.map(({ name }, id) => isCode(id) && isInImage(id) && test(name));
});

/** The table's rows. */
export const listedFunctions = derived([...SCOPE, "search", "image", "tables"], () =>
  withinLimit(functionCosts(), limitOf("Functions")).filter(({ id }) => foundFunctions()[id]),
);

export function setUpFunctions() {
  const table = new Table(
    "Functions",
    [...selfAndTotalColumns(true), ...frameColumns("Function")],
    { select: selectFunction, open: () => choose({ detail: "source", enlarged: "" }) },
  );
  byId("functions").append(table.root);
  byId("function-limits").append(...limitFields("Functions", hasStacks));

  watch([...SCOPE, "search", "image", "tables"], () => {
    const [all, shown] = [functionCosts(), listedFunctions()];
    const problem = limitOf("Functions").problem ?? matcher(state.search).problem;
    const cause = all.length > 0 ? "No function passes the search and the filters." : NO_SAMPLES;
    table.show(shown, problem ?? cause);
    table.mark(selectedFunction(), "anywhere");
    const part = shown.length < all.length ? `${formatCount(shown.length)} of ` : "";
    byId("function-count").textContent = part + formatCount(all.length);
  });
  watch(["selected"], () => table.mark(selectedFunction()));
  return table;
}
