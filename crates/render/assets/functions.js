// The table of functions.

import { frameColumns, selfAndTotalColumns } from "./columns.js";
import { costOfFrames, costsBy } from "./costs.js";
import { frameOf, frames, hasStacks, images, isCode, parentOf } from "./data.js";
import { byId } from "./dom.js";
import { formatCount, matcher } from "./format.js";
import { limitFields } from "./limits.js";
import { NONE, SCOPE, bind, choose, state, watch } from "./state.js";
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

  const pythonOf = innermostPython();
  byId("language").hidden = !pythonOf;
  bind("language");
  // Another image has no Python functions to list.
  watch(["image"], () => state.image === NONE || choose({ language: "all" }));

  watch([...SCOPE, "language"], () => {
    const functionOf = pythonOf && state.language === "python" ? pythonOf : frameOf;
    all = costsBy(frames.length, (stack) => functionOf[stack]).filter(({ id }) => isCode(id));
    filter();
    const hasSamples = costOfFrames((frame) => frame === state.selected).total.some(Boolean);
    if (!hasSamples) choose({ selected: table.firstId });
  });
  watch(["search", "image"], filter);
  watch(["selected"], () => table.mark(state.selected));
  return table;
}

/**
 * For each stack, its innermost Python function, or NONE. The interpreter and the C code below it
 * work for that function. There is no list if the profile has no Python.
 */
function innermostPython() {
  const isPython = frames.map(
    ({ name, image }) => name.startsWith("py::") && images[image ?? NONE]?.origin === "jit",
  );
  if (!isPython.includes(true)) return undefined;
  const found = new Int32Array(frameOf.length).fill(NONE);
  for (let stack = 1; stack < found.length; stack++) {
    found[stack] = isPython[frameOf[stack]] ? frameOf[stack] : found[parentOf[stack]];
  }
  return found;
}
