// The table of functions.

import { frameColumns, limitFields, selfAndTotalColumns } from "./columns.js";
import { costsBy } from "./costs.js";
import { frameOf, frames, hasStacks, images, isCode, parentOf } from "./data.js";
import { byId, controlById } from "./dom.js";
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

  const pythonOf = innermostPython();
  const language = controlById("language");
  language.hidden = !pythonOf;
  language.addEventListener("input", () => choose({ language: language.value }));
  watch(["language"], () => (language.value = state.language));
  // Another image has no Python functions to list.
  watch(["image"], () => state.image === NONE || choose({ language: "all" }));

  watch([...SCOPE, "language"], () => {
    const functionOf = pythonOf && state.language === "python" ? pythonOf : frameOf;
    all = costsBy(frames.length, (stack) => functionOf[stack]).filter(({ id }) => isCode(id));
    filter();
  });
  watch(["search", "image"], filter);
  choose({ selected: table.firstId });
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
