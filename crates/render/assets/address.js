// Keeps the view in the page's address, so that Back, a reload and a copied link all work.

import { eventKeys } from "./names.js";
import { OPENING, choose, differing, state, watch } from "./state.js";

/** @typedef {import("./state.js").Choice} Choice */

/** Changes of one kind that follow within so many milliseconds are one step, as in typing. */
const ONE_STEP = 1000;
/** Browsers limit how often the address may change, and a held key would exceed that. */
const REST = 100;
/** @type {Choice[]} Keys change these in many small steps. */
const GRADUAL = ["search", "range", "tables", "selected"];

/** The theme is the reader's, and not the view's. */
const addressed = /** @type {Choice[]} */ (Object.keys(state).filter((name) => name !== "theme"));

/**
 * Whether this page can show such a choice. A frame or a value that it lacks is kept, and selects
 * no samples.
 * @param {Choice} choice
 * @param {string} text
 */
function isPossible(choice, text) {
  const ids = (/** @type {string} */ selector) =>
    [...document.querySelectorAll(selector)].map(({ id }) => id);
  /** @type {Partial<Record<Choice, string[]>>} */
  const possible = {
    event: eventKeys,
    shares: ["selection"],
    basis: ["share"],
    top: ["hot"],
    span: ["run"],
    rows: ["file"],
    findings: ["hidden"],
    overview: ids("#overview [role=tabpanel]"),
    detail: ids("#detail [role=tabpanel]"),
    enlarged: ids("section"),
  };
  const [from, to] = text.split("..").map(Number);
  if (choice === "range") return from < to && Number.isFinite(to - from);
  return possible[choice]?.includes(text) ?? true;
}

/**
 * The address of the view that differs from the opening one by `choices`.
 * @param {import("./state.js").Choices} choices
 */
export function addressOf(choices) {
  const view = { ...OPENING, ...choices };
  const changed = differing(view, OPENING).filter((choice) => addressed.includes(choice));
  // Another recording may open on another event.
  if (eventKeys.length > 1 && changed.length > 0 && changed[0] !== "event")
    changed.unshift("event");
  const pairs = changed.flatMap((choice) =>
    [view[choice] ?? []].flat().map((text) => [choice, text]),
  );
  return `#${new URLSearchParams(pairs)}`;
}

/** @returns {import("./state.js").Choices} */
function choicesInAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const choices = addressed.map((choice) => {
    const texts = given.getAll(choice).filter((text) => isPossible(choice, text));
    return [choice, Array.isArray(OPENING[choice]) ? texts : (texts[0] ?? OPENING[choice])];
  });
  return Object.fromEntries(choices);
}

/** Call it before the panes are set up, which then paint only the view that the address holds. */
export function setUpAddress() {
  let shown = { ...state };
  let lastStep = { kind: "", time: 0 };
  let timer = 0;
  const endStep = () => (lastStep = { kind: "", time: 0 });
  const write = (/** @type {"pushState" | "replaceState"} */ how) => {
    clearTimeout(timer);
    timer = 0;
    history[how](null, "", addressOf(shown));
  };
  const restore = () => {
    clearTimeout(timer);
    timer = 0;
    choose(choicesInAddress());
    shown = { ...state };
    endStep();
  };
  const record = () => {
    const changed = differing(state, shown).filter((choice) => addressed.includes(choice));
    if (changed.length === 0) return;
    const step = { kind: changed.join(), time: performance.now() };
    const goesOn =
      changed.every((choice) => GRADUAL.includes(choice)) &&
      step.kind === lastStep.kind &&
      step.time - lastStep.time < ONE_STEP;
    if (!goesOn && timer) write("replaceState");
    [shown, lastStep] = [{ ...state }, step];
    if (goesOn) timer ||= window.setTimeout(() => write("replaceState"), REST);
    else write("pushState");
  };
  restore();
  addEventListener("hashchange", restore);
  // Each click, drag and Enter is a step of its own.
  for (const type of ["pointerdown", "click"]) addEventListener(type, endStep, true);
  addEventListener("keydown", ({ key }) => ["Enter", "Escape"].includes(key) && endStep(), true);
  // One action of the reader's can make several choices.
  watch(addressed, () => queueMicrotask(record));
}
