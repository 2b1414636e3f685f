// The lists in the header from which threads, cgroups and states are chosen, several at once.

import { FACETS, chosenNames, namesOf, withToggled } from "./cells.js";
import { spelledOut } from "./data.js";
import { byId, element, onKeys } from "./dom.js";
import { formatCount, matcher } from "./format.js";
import { choose, watch } from "./state.js";

export function setUpPickers() {
  byId("pickers").append(...FACETS.map(picker));
}

/** @param {import("./cells.js").Facet} facet */
function picker(facet) {
  const summary = element("summary", {});
  const search = element("input", { type: "search", placeholder: "Search", autocomplete: "off" });
  search.ariaLabel = `Search ${facet}s`;
  const all = element("button", {}, `All ${facet}s`);
  const list = element("div", { class: "choices" });
  const menu = element("div", { class: "menu" }, element("div", {}, search, " ", all), list);
  const root = element("details", { id: `${facet}s` }, summary, menu);

  // There can be a thousand names, so they exist only while the list is open.
  const fill = () => {
    const [chosen, { test }] = [chosenNames(facet), matcher(search.value)];
    const names = root.open ? namesOf(facet).filter(([name]) => test(name)) : [];
    const rows = names.map(([name, samples]) => {
      const box = element("input", { type: "checkbox", value: name });
      box.checked = chosen.includes(name);
      box.addEventListener("change", () => choose(withToggled(facet, name)));
      const count = element("span", { class: "quiet" }, formatCount(samples));
      return element("label", {}, box, element("span", {}, spelledOut(name)), count);
    });
    list.replaceChildren(...rows);
  };
  root.addEventListener("toggle", fill);
  search.addEventListener("input", fill);
  all.addEventListener("click", () => choose({ [facet]: "" }));
  document.addEventListener("pointerdown", ({ target }) => {
    if (!root.contains(/** @type {Node} */ (target))) root.open = false;
  });
  onKeys(menu, {
    Escape: () => {
      root.open = false;
      summary.focus();
    },
  });
  watch(["event", "task", facet], () => {
    const chosen = chosenNames(facet);
    root.hidden = chosen.length === 0 && namesOf(facet).length < 2;
    const several = `${chosen.length || "All"} ${facet}s`;
    summary.textContent = chosen.length === 1 ? spelledOut(chosen[0]) : several;
    summary.classList.toggle("chip", chosen.length > 0);
    for (const box of list.querySelectorAll("input")) box.checked = chosen.includes(box.value);
  });
  return root;
}
