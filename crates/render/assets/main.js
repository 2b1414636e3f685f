// Starts the panes, and gives them their tabs and the keys that work everywhere.

import { setUpAddress } from "./address.js";
import { removeOneChoice, setUpChips } from "./chips.js";
import { setUpCommand, showCommand } from "./command.js";
import { isComparison } from "./data.js";
import { setUpDetail } from "./detail.js";
import { byId, onKeys } from "./dom.js";
import { setUpFindings, toggleFindings } from "./findings.js";
import { setUpFlameGraphs, toggleInversion, zoomToSelected } from "./flame.js";
import { setUpFunctions } from "./functions.js";
import { setUpHeader, toggleTheme } from "./header.js";
import { setUpImagePanel } from "./images.js";
import { openMenu, setUpPickers } from "./pickers.js";
import { setUpRecording } from "./recording.js";
import { choose, state, watch } from "./state.js";
import { hasTimeline, setUpTimeline } from "./timeline.js";
import { hasTracedCalls, setUpTracedCalls } from "./traced.js";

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
  const targets = /** @type {HTMLElement[]} */ ([...panel.querySelectorAll("[tabindex]")]);
  // Of two listings, the later is the one that the reader is working on.
  if (["source", "assembly"].includes(id)) targets.reverse();
  (targets.find((target) => !target.closest("[hidden]")) ?? panel).focus();
}

/** @param {number} [row] */
function goToFunctions(row) {
  if (byId("functions").hidden) choose({ enlarged: "" });
  functionTable.focus(row);
}

function goToTimeline() {
  if (!hasTimeline) return;
  if (byId("timeline").hidden) choose({ enlarged: "" });
  /** @type {HTMLElement} */ (byId("timeline").lastElementChild).focus();
}

function escapeOneStep() {
  const [menu, focused] = [openMenu(), document.activeElement];
  if (menu) {
    menu.open = false;
    menu.querySelector("summary")?.focus();
  } else if (focused?.matches("input, select") && (focused.id !== "search" || !state.search)) {
    if (byId("functions").hidden) /** @type {HTMLElement} */ (focused).blur();
    else functionTable.focus();
  } else if (!removeOneChoice()) {
    choose({ enlarged: "" });
  }
}

// An address must not open what this page lacks.
if (!hasTimeline) byId("timeline").remove();
if (!hasTracedCalls) for (const id of ["traced", "traced-tab"]) byId(id).remove();
document.body.classList.toggle("comparison", isComparison);
setUpAddress();
// These watchers run before those of the panes, which can scroll only while they are visible.
watch(["enlarged"], showEnlarged);
setUpTabs("overview");
setUpTabs("detail");
setUpFindings();
setUpHeader();
setUpPickers();
setUpChips();
if (hasTimeline) setUpTimeline();
const functionTable = setUpFunctions();
setUpDetail();
setUpFlameGraphs();
setUpImagePanel();
if (hasTracedCalls) setUpTracedCalls();
setUpRecording();
setUpCommand();

for (const section of sections) {
  section.querySelector(".enlarge")?.addEventListener("click", () => toggleEnlarged(section));
}
const showHelp = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
byId("show-help").addEventListener("click", showHelp);
onKeys(byId("search"), { Enter: () => goToFunctions(0), ArrowDown: () => goToFunctions(0) });
onKeys(document.documentElement, {
  "/": () => byId("search").focus(),
  "?": showHelp,
  g: () => goToPanel("overview", "flame"),
  i: () => goToPanel("overview", "images"),
  r: () => goToPanel("overview", "recording"),
  d: () => hasTracedCalls && goToPanel("overview", "traced"),
  e: toggleFindings,
  f: () => goToFunctions(),
  l: goToTimeline,
  v: toggleInversion,
  o: showCommand,
  c: () => goToPanel("detail", "calls"),
  s: () => goToPanel("detail", "source"),
  a: () => goToPanel("detail", "assembly"),
  m: () => toggleEnlarged(document.activeElement?.closest("section") ?? byId("overview")),
  z: zoomToSelected,
  t: toggleTheme,
  Escape: escapeOneStep,
});
