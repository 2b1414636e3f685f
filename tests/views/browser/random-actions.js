// What a reader can do on the page, each with the choices that it may change.

import assert from "node:assert/strict";

/**
 * @typedef {object} Hands
 * @property {Parameters<Parameters<typeof import("./reader.js").read>[0]>[0]} reader
 * @property {import("playwright-core").Page} page
 * @property {() => number} random From 0 to 1.
 */

/**
 * The middle of a random one of the elements that are in view, if there is any.
 * @param {Hands} hands
 * @param {string} selector
 */
function pointOn({ page, random }, selector) {
  /** @type {(given: [string, number]) => [number, number] | undefined} */
  const find = ([selector, chance]) => {
    const points = [...document.querySelectorAll(selector)].flatMap((element) => {
      const { x, y, width, height } = element.getBoundingClientRect();
      const point = /** @type {[number, number]} */ ([x + width / 2, y + height / 2]);
      return element.contains(document.elementFromPoint(...point)) ? [point] : [];
    });
    return points[Math.floor(chance * points.length)];
  };
  return page.evaluate(find, /** @type {[string, number]} */ ([selector, random()]));
}

/** @param {string} selector */
const clickOn = (selector) => async (/** @type {Hands} */ hands) => {
  const point = await pointOn(hands, selector);
  if (point) await hands.page.mouse.click(...point);
};

/**
 * @param {string} selector
 * @param {string[]} values What may be typed. A select offers its options.
 */
const enter =
  (selector, values = []) =>
  (/** @type {Hands} */ { page, random }) =>
    page.evaluate(
      ({ selector, values, chance }) => {
        const field = /** @type {HTMLInputElement | null} */ (document.querySelector(selector));
        if (!field?.clientWidth) return;
        const all = [...values, ...[...field.querySelectorAll("option")].map(({ value }) => value)];
        field.click();
        field.value = all[Math.floor(chance * all.length)];
        field.dispatchEvent(new Event("input"));
      },
      { selector, values, chance: random() },
    );

/** @param {string} control Of a random row in a random menu. */
const useMenu = (control) => async (/** @type {Hands} */ hands) => {
  const { page, random } = hands;
  await clickOn("summary")(hands);
  const row = await page.evaluate(async (chance) => {
    while (!document.querySelector(".offer")) await new Promise((done) => setTimeout(done));
    const rows = [...document.querySelectorAll(".offer")].slice(0, 6);
    const index = Math.floor(chance * rows.length);
    const isFirstChoice = !document.querySelector("details[open] .used");
    return { index, count: rows[index].children[1].textContent, isFirstChoice };
  }, random());
  await clickOn(`.offer:nth-child(${row.index + 1}) ${control}`)(hands);
  await page.keyboard.press("Escape");
  const [summary, openMenus] = await page.evaluate(() => [
    document.getElementById("summary")?.textContent.split(" ")[0],
    document.querySelectorAll("details[open]").length,
  ]);
  assert.equal(openMenus, 0);
  if (row.isFirstChoice && control === "input") assert.equal(summary, row.count, "a menu's count");
};

/** @param {Hands} hands */
async function zoomInGraph({ page, reader, random }) {
  const [clientX, clientY] = await reader.flamePoint(random(), Math.floor(5 * random()));
  // The first click of a real double click would be a step of its own.
  await page.evaluate(
    (point) => {
      const target = document.elementFromPoint(point.clientX, point.clientY);
      target?.closest(".graph")?.dispatchEvent(new MouseEvent("dblclick", point));
    },
    { clientX, clientY },
  );
}

/** @param {number} across */
const clickLane =
  (across) =>
  async (/** @type {Hands} */ { page, reader, random }) => {
    const [x, y] = await reader.lanePoint(0, Math.floor(3 * random()));
    await page.mouse.click(x + across, y);
  };

const SEARCHES = ["", "", "main", "A", "/^(pack|serve|half)$/", "/r(?!s)/", "<a,", "web", "z"];
const VALUES = /^(only|without)\./;

/** @type {{ name: string, changes: RegExp, act: (hands: Hands) => Promise<void> }[]} */
export const ACTIONS = [
  {
    name: "remove a choice",
    changes: /^(?!shares|top|selected|tables)/,
    act: clickOn("#chips button"),
  },
  { name: "tick", changes: VALUES, act: useMenu("input") },
  { name: "tick again", changes: VALUES, act: useMenu("input") },
  { name: "leave out", changes: VALUES, act: useMenu("button") },
  { name: "lane", changes: /\.thread$/, act: clickLane(-60) },
  { name: "lane's cross", changes: /\.thread$/, act: clickLane(-8) },
  {
    name: "drag",
    changes: /^range$/,
    act: ({ reader, random }) => reader.drag(random(), random()),
  },
  { name: "zoom", changes: /^(zoom|ends)$/, act: zoomInGraph },
  { name: "zoom again", changes: /^(zoom|ends)$/, act: zoomInGraph },
  {
    name: "z",
    changes: /^(zoom|ends|overview)$/,
    act: ({ page }) => page.keyboard.press("z"),
  },
  { name: "trail", changes: /^zoom$/, act: clickOn("#trail button") },
  { name: "invert", changes: /^(top|overview)$/, act: clickOn("#invert") },
  { name: "function", changes: /^selected$/, act: clickOn("#functions .row") },
  { name: "neighbour", changes: /^selected$/, act: clickOn("#calls .row") },
  { name: "sort", changes: /^tables$/, act: clickOn("[role=columnheader] button") },
  { name: "tab", changes: /^overview$/, act: clickOn("#overview-tabs :not(#recording-tab, b)") },
  { name: "application or image", changes: /^(zoom|image)$/, act: clickOn("#images .row") },
  {
    name: "call or duration",
    changes: /^event$|\.(call|file|latency)$/,
    act: clickOn("#traced .row, #histogram :nth-child(6n)"),
  },
  { name: "calls by", changes: /^rows$/, act: enter("#rows") },
  { name: "finding", changes: /./, act: clickOn("#findings a") },
  { name: "event", changes: /^event$/, act: enter("#event") },
  { name: "shares", changes: /^shares$/, act: enter("#shares") },
  { name: "search", changes: /^search$/, act: enter("#search", SEARCHES) },
  { name: "limited", changes: /^tables$/, act: enter("#function-limits select") },
  {
    name: "least samples",
    changes: /^tables$/,
    act: enter("#function-limits [aria-label$=samples]", ["", "", "3", "20"]),
  },
  {
    name: "least share",
    changes: /^tables$/,
    act: enter("#function-limits [aria-label$=percent]", ["", "", "0.5", "4"]),
  },
];
