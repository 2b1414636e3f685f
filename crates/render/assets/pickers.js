// The menus in the header, from which the values of each dimension are chosen or left out.

import { allSeries, dimensions, sumsByValue, valuesChoosing } from "./cells.js";
import { isComparison, latencies, profiles, spelledOut } from "./data.js";
import { button, byId, element, swatch } from "./dom.js";
import { formatCount, formatShare, groupedBy, matcher } from "./format.js";
import { chosenEvent, chosenSeries, selectedIn } from "./selection.js";
import { SELECTION, choose, derived, state, valueChoices, watch, withToggled } from "./state.js";
import { ACTIVITIES } from "./waits.js";

/**
 * A row of a menu: one value, or the threads of a pool.
 * @typedef {{ text: string, values: string[], samples: number[] }} Offer
 * @typedef {import("./data.js").Label} Dimension
 */

/** The search finds the rows beyond these. */
const MOST_OFFERS = 200;

const eventSeries = derived(["event"], () =>
  allSeries.filter(({ event }) => event === chosenEvent()),
);

export function setUpPickers() {
  byId("pickers").append(...dimensions.map(picker));
  document.addEventListener("pointerdown", ({ target }) => {
    const menu = openMenu();
    if (menu && !menu.contains(/** @type {Node} */ (target))) menu.open = false;
  });
}

export function openMenu() {
  return [...byId("pickers").querySelectorAll("details")].find(({ open }) => open);
}

/**
 * Whether the event's samples differ in the dimension `key`.
 * @param {string} key
 * @returns {boolean}
 */
function isWorthChoosing(key) {
  // No process is on both sides of a comparison.
  if (key === "pid" && isComparison) return false;
  if (key === "tgid" && isWorthChoosing("pid")) return false;
  return eventSeries().some(({ values }, _, [first]) => values[key] !== first.values[key]);
}

/**
 * What a menu calls each value of `key`. An id gets the name that it had for most of its samples.
 * @param {string} key
 * @returns {(value: string) => string}
 */
export function valueNamer(key) {
  if (!["pid", "tgid", "tid"].includes(key)) return spelledOut;
  const ofId = groupedBy(allSeries, ({ values }) => values[key] ?? "");
  return (id) => {
    const [name] = sumsByValue(ofId.get(id) ?? [], "thread", ({ total }) => total).keys();
    return name === undefined || !/^\d+$/.test(id) ? id : `${id} ${spelledOut(name)}`;
  };
}

/**
 * A row for each value, with the samples that choosing it alone would select, and the samples of all.
 * @param {Dimension} dimension
 */
function offersOf(dimension) {
  const [{ key }, nameOf] = [dimension, valueNamer(dimension.key)];
  const recorded = sumsByValue(eventSeries(), key, ({ total }) => total).keys();
  const listed = [...recorded, ...valueChoices(key).flatMap((choice) => state[choice])];
  /** @type {(text: string, values: string[]) => Offer} */
  const offer = (text, values) => ({ text, values, samples: profiles.map(() => 0) });
  const ofValue = new Map(listed.map((value) => [value, offer(nameOf(value), [value])]));
  const wholes = profiles.map((_, side) => {
    let whole = 0;
    for (const series of chosenSeries(side, { ignored: key })) {
      const [value, samples] = [series.values[key], selectedIn(series)];
      whole += samples;
      for (const choosing of value === undefined ? [] : valuesChoosing(dimension, value)) {
        const found = ofValue.get(choosing);
        if (found) found.samples[side] += samples;
      }
    }
    return whole;
  });

  const singles = [...ofValue.values()];
  const alike = groupedBy(key === "thread" ? singles : [], ({ text }) => text.replace(/\d+/g, "*"));
  const pools = [...alike].flatMap(([pattern, members]) => {
    const values = members.flatMap((member) => member.values);
    const samples = wholes.map((_, side) => members.reduce((n, one) => n + one.samples[side], 0));
    return values.length > 1 ? [{ text: `${pattern} (${values.length})`, values, samples }] : [];
  });
  const rank = (/** @type {Offer} */ { values, samples }) => {
    if (key === "latency") return latencies.findIndex(({ value }) => value === values[0]);
    return key === "cpu" ? Number(values[0]) : -Math.max(...samples);
  };
  return { offers: [...pools, ...singles].sort((a, b) => rank(a) - rank(b)), wholes };
}

/**
 * @param {string} key
 * @param {Offer} offer
 * @param {number[]} wholes
 */
function offerRow(key, { text, values, samples }, wholes) {
  const [isChosen, isLeftOut] = valueChoices(key).map((choice) =>
    values.every((value) => state[choice].includes(value)),
  );
  const box = element("input", { type: "checkbox" });
  box.checked = isChosen;
  box.addEventListener("change", () => choose(withToggled(key, "only", values)));
  const isActivity = ["state", "wait"].includes(key) && ACTIVITIES.includes(text);
  const name = element("span", {}, ...(isActivity ? [swatch(`var(--${text})`)] : []), text);
  const figures = [
    samples.map(formatCount),
    samples.map((count, side) => formatShare(count / (wholes[side] || 1))),
  ].map((sides) => element("span", { class: "number quiet" }, sides.join(" → ")));
  const leaveOut = button({}, isLeftOut ? "Bring back" : "Leave out", () =>
    choose(withToggled(key, "without", values)),
  );
  const style = isLeftOut ? "offer left-out" : "offer";
  return element("div", { class: style }, element("label", {}, box, name), ...figures, leaveOut);
}

/** @param {Dimension} dimension */
function picker(dimension) {
  const { key, plural } = dimension;
  const summary = element("summary", {}, plural[0].toUpperCase() + plural.slice(1));
  const search = element("input", { type: "search", placeholder: "Search", autocomplete: "off" });
  search.ariaLabel = `Search ${plural}`;
  const all = button({}, `All ${plural}`, () =>
    choose(Object.fromEntries(valueChoices(key).map((choice) => [choice, []]))),
  );
  const [list, rest] = [element("div", { class: "offers" }), element("p", { class: "quiet" })];
  const menu = element("div", { class: "menu" }, element("div", {}, search, " ", all), list, rest);
  const root = element("details", { id: `pick-${key}`, name: "picker" }, summary, menu);

  // There can be a thousand values, so their rows exist only while the menu is open.
  const fill = () => {
    if (!root.open) return list.replaceChildren();
    const [{ offers, wholes }, { test }] = [offersOf(dimension), matcher(search.value)];
    const found = offers.filter(({ text }) => test(text));
    const controls = () =>
      /** @type {HTMLElement[]} */ ([...list.querySelectorAll("input, button")]);
    const focused = controls().findIndex((control) => control === document.activeElement);
    list.replaceChildren(...found.slice(0, MOST_OFFERS).map((one) => offerRow(key, one, wholes)));
    controls()[focused]?.focus();
    const more = found.length - MOST_OFFERS;
    rest.textContent = more > 0 ? `Search for the other ${formatCount(more)}.` : "";
    const room = document.documentElement.clientWidth - root.getBoundingClientRect().left;
    menu.style.left = `${Math.min(0, room - menu.offsetWidth - 8)}px`;
  };
  root.addEventListener("toggle", fill);
  search.addEventListener("input", fill);
  watch(SELECTION, () => {
    const isUsed = valueChoices(key).some((choice) => state[choice].length > 0);
    root.hidden = !isUsed && !isWorthChoosing(key);
    summary.classList.toggle("used", isUsed);
    fill();
  });
  return root;
}
