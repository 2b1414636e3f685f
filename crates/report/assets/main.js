// Starts the panes, and gives them their tabs and the keys that work everywhere.

import { hasStacks } from "./data.js";
import { setUpDetail } from "./detail.js";
import { byId, onKeys } from "./dom.js";
import { setUpFlameGraphs, zoomToSelected } from "./flame.js";
import { setUpFunctions } from "./functions.js";
import { setUpHeader, toggleTheme } from "./header.js";
import { setUpPlaces } from "./places.js";
import { setUpRecording } from "./recording.js";
import { NONE, choose, state, watch } from "./state.js";

/** @param {"overview" | "detail"} choice */
function setUpTabs(choice) {
  const list = byId(`${choice}-tabs`);
  const tabs = [...list.querySelectorAll("button")];
  const panels = tabs.map((tab) => String(tab.getAttribute("aria-controls")));
  tabs.forEach((tab, at) => tab.addEventListener("click", () => choose({ [choice]: panels[at] })));
  const step = (/** @type {number} */ by) => {
    const next = tabs.at((panels.indexOf(state[choice]) + by) % tabs.length);
    next?.click();
    next?.focus();
  };
  onKeys(list, { ArrowLeft: () => step(-1), ArrowRight: () => step(1) });
  watch([choice], () => {
    tabs.forEach((tab, at) => {
      const isOpen = panels[at] === state[choice];
      tab.ariaSelected = String(isOpen);
      tab.tabIndex = isOpen ? 0 : -1;
      byId(panels[at]).hidden = !isOpen;
    });
  });
}

const sections = [...document.querySelectorAll("section")];

function showEnlarged() {
  for (const section of sections) {
    const isEnlarged = section.id === state.enlarged;
    section.classList.toggle("enlarged", isEnlarged);
    section.hidden = state.enlarged !== "" && !isEnlarged;
    section.querySelector(".enlarge")?.setAttribute("aria-pressed", String(isEnlarged));
  }
}

/** @param {Element} section */
function toggleEnlarged({ id }) {
  choose({ enlarged: id === state.enlarged ? "" : id });
}

/**
 * Opens a panel, and moves the focus into it.
 * @param {"overview" | "detail"} choice
 * @param {string} id
 */
function goToPanel(choice, id) {
  if (byId(choice).hidden) choose({ enlarged: "" });
  choose({ [choice]: id });
  const panel = byId(id);
  const target = /** @type {HTMLElement | null} */ (panel.querySelector("[tabindex]"));
  (target ?? panel).focus();
}

function goToFunctions() {
  if (byId("functions").hidden) choose({ enlarged: "" });
  functionTable.focus();
}

function undoOneChoice() {
  if (state.search !== "") choose({ search: "" });
  else if (document.activeElement?.matches("input, select")) goToFunctions();
  else if (state.image !== NONE) choose({ image: NONE });
  else if (state.zoom !== 0) choose({ zoom: 0 });
  else choose({ enlarged: "" });
}

if (!hasStacks) choose({ overview: "places" });
// These watchers run before those of the panes, which can scroll only while they are visible.
watch(["enlarged"], showEnlarged);
setUpTabs("overview");
setUpTabs("detail");
setUpHeader();
const functionTable = setUpFunctions();
setUpDetail();
setUpFlameGraphs();
setUpPlaces();
setUpRecording();

for (const section of sections) {
  section.querySelector(".enlarge")?.addEventListener("click", () => toggleEnlarged(section));
}
const showHelp = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
byId("show-help").addEventListener("click", showHelp);
onKeys(byId("search"), { Enter: goToFunctions, ArrowDown: goToFunctions });
onKeys(document.documentElement, {
  "/": () => byId("search").focus(),
  "?": showHelp,
  g: () => goToPanel("overview", "flame"),
  i: () => goToPanel("overview", "places"),
  r: () => goToPanel("overview", "recording"),
  f: goToFunctions,
  c: () => goToPanel("detail", "calls"),
  s: () => goToPanel("detail", "source"),
  a: () => goToPanel("detail", "assembly"),
  m: () => toggleEnlarged(document.activeElement?.closest("section") ?? sections[0]),
  z: zoomToSelected,
  t: toggleTheme,
  Escape: undoOneChoice,
});
