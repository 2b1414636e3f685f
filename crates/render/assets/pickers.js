// The lists in the header from which the values of each label are chosen, several at once.

import { chosenValues, valuesOf, withToggled } from "./cells.js";
import { labels, spelledOut } from "./data.js";
import { byId, element, onKeys } from "./dom.js";
import { formatCount, matcher } from "./format.js";
import { choose, labelChoice, watch } from "./state.js";

export function setUpPickers() {
  byId("pickers").append(...labels.map(picker));
}

/** @param {import("./data.js").Label} label */
function picker({ key, plural }) {
  const summary = element("summary", {});
  const search = element("input", { type: "search", placeholder: "Search", autocomplete: "off" });
  search.ariaLabel = `Search ${plural}`;
  const all = element("button", {}, `All ${plural}`);
  const list = element("div", { class: "choices" });
  const menu = element("div", { class: "menu" }, element("div", {}, search, " ", all), list);
  const root = element("details", { id: `pick-${key}` }, summary, menu);

  // There can be a thousand names, so they exist only while the list is open.
  const fill = () => {
    const [chosen, { test }] = [chosenValues(key), matcher(search.value)];
    const names = root.open ? valuesOf(key).filter(([name]) => test(name)) : [];
    const rows = names.map(([name, samples]) => {
      const box = element("input", { type: "checkbox", value: name });
      box.checked = chosen.includes(name);
      box.addEventListener("change", () => choose(withToggled(key, name)));
      const count = element("span", { class: "quiet" }, formatCount(samples));
      return element("label", {}, box, element("span", {}, spelledOut(name)), count);
    });
    list.replaceChildren(...rows);
  };
  root.addEventListener("toggle", fill);
  search.addEventListener("input", fill);
  all.addEventListener("click", () => choose({ [labelChoice(key)]: "" }));
  document.addEventListener("pointerdown", ({ target }) => {
    if (!root.contains(/** @type {Node} */ (target))) root.open = false;
  });
  onKeys(menu, {
    Escape: () => {
      root.open = false;
      summary.focus();
    },
  });
  watch(["event", "task", labelChoice(key)], () => {
    const chosen = chosenValues(key);
    root.hidden = chosen.length === 0 && valuesOf(key).length < 2;
    const several = `${chosen.length || "All"} ${plural}`;
    summary.textContent = chosen.length === 1 ? spelledOut(chosen[0]) : several;
    summary.classList.toggle("chip", chosen.length > 0);
    for (const box of list.querySelectorAll("input")) box.checked = chosen.includes(box.value);
  });
  return root;
}
