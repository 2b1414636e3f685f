// Makes random choices, as many as the arguments say for Chromium and for Firefox. After each, the
// page must equal what its command prints, have no share above 100%, have dropped no other choice, and
// come back after Back and after a reload. $SEED tries another sequence.

import assert from "node:assert/strict";
import { ACTIONS } from "./random-actions.js";
import { read } from "./reader.js";

/**
 * All that the page shows as text. It runs in the browser, and scrolls through each table.
 */
async function view() {
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  /** @type {Record<string, string[][]>} */
  const tables = {};
  for (const table of document.querySelectorAll("[role=grid]")) {
    const scroller = table.querySelector(".rows");
    if (!scroller?.clientHeight) continue;
    /** @type {string[][]} */
    const rows = (tables[String(table.ariaLabel)] = []);
    const scrollTo = (/** @type {number} */ top) => {
      scroller.scrollTop = top;
      scroller.dispatchEvent(new Event("scroll"));
    };
    const start = scroller.scrollTop;
    for (let top = 0; top < scroller.scrollHeight; top += scroller.clientHeight) {
      scrollTo(top);
      for (const row of scroller.querySelectorAll(".row")) {
        const cells = [...row.children].map(
          (cell) => (cell.matches(".name") && cell.getAttribute("title")) || cell.textContent,
        );
        rows[Number(row.ariaRowIndex) - 2] = cells;
      }
    }
    scrollTo(start);
  }
  const texts = ["summary", "chips", "range", "trail", "detail-name", "detail-costs", "flame-note"];
  const fields = /** @type {HTMLInputElement[]} */ ([
    ...document.querySelectorAll("header > input, select, .limits input"),
  ]);
  return {
    address: location.hash,
    tables,
    texts: Object.fromEntries(texts.map((id) => [id, document.getElementById(id)?.textContent])),
    fields: fields.map(({ value }) => value),
    pressed: [
      ...document.querySelectorAll("button:is([aria-pressed=true], [aria-selected=true])"),
    ].map(({ textContent }) => textContent),
  };
}

/** @typedef {Awaited<ReturnType<typeof view>>} View */

/** @param {string} text */
const number = (text) => Number(text.replace(/[,%<]/g, ""));

/**
 * @param {View} shown
 * @param {string} printed
 */
function assertFunctionsEqual({ tables, address }, printed) {
  const lines = [...printed.matchAll(/^(\d+) +(\S+) +(\d+) +(\S+) +(.*)$/gm)];
  for (const [ownShare, own, totalShare, total, name] of tables.Functions) {
    // Text names an image's unnamed code by its path.
    const at = lines.findIndex(
      (line) =>
        String([line[1], line[3]]) === String([own, total].map(number)) &&
        [` ${name}`, `/${name.slice(1, -1)}`].some((end) => ` ${line[5]}`.endsWith(end)),
    );
    assert(at >= 0, `${name} with ${own} and ${total} is not in\n${printed}`);
    const [line] = lines.splice(at, 1);
    if (!address.includes("shares=selection")) continue;
    const errors = [number(ownShare) - Number(line[2]), number(totalShare) - Number(line[4])];
    assert(
      errors.every((error) => Math.abs(error) <= 0.011),
      `${name}: ${line[0]}`,
    );
  }
  assert.equal(lines.length, 0, `The page lacks ${lines[0]?.[0]} of\n${printed}`);
}

/**
 * @param {View} shown
 * @param {string} printed
 */
function assertCallsEqual({ tables }, printed) {
  const nanoseconds = (/** @type {string} */ text) =>
    parseFloat(text) * 1000 ** [/ns/, /[uµ]s/, /ms/, /s/].findIndex((unit) => unit.test(text));
  const time = String.raw`([\d.]+ ?\D?s)`;
  const line = new RegExp(`^(\\d+) +(\\d+) +${time} +\\S+ +${time} +${time} +${time} +(.*)$`, "gm");
  const lines = new Map([...printed.matchAll(line)].map((cells) => [cells[7], cells]));
  const rows = tables["Traced calls"].filter(([, calls]) => calls !== "");
  assert.equal(lines.size, rows.length, printed);
  for (const [total, calls, errors, median, percentile, longest, name] of rows) {
    const cells = lines.get(name) ?? [];
    assert.deepEqual([calls, errors].map(number), cells.slice(1, 3).map(Number), printed);
    [total, median, percentile, longest].forEach((text, at) => {
      // Each side rounds to three digits.
      const ratio = nanoseconds(text) / nanoseconds(cells[3 + at]);
      assert(Math.abs(ratio - 1) <= 0.011, `${name}: ${text} in\n${printed}`);
    });
  }
}

await read(async (reader, page) => {
  const steps = Number(process.argv[reader.isFirefox ? 5 : 4]);
  let seed = Number(process.env.SEED ?? 1) + 1000 * Number(reader.isFirefox);
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  await page.setViewportSize({ width: 1100, height: 800 });
  let [before, choices, withRows] = [await page.evaluate(view), 0, 0];

  for (let tries = 0; choices < steps; tries++) {
    assert(tries < 5 * steps + 50, "too few actions change the view");
    // Without removals, most of the run would be spent on an empty selection.
    const isEmpty = before.tables.Functions.length === 0 && random() < 0.6;
    const { name, changes, act } = ACTIONS[isEmpty ? 0 : Math.floor(random() * ACTIONS.length)];
    await act({ reader, page, random });
    const after = await page.evaluate(view);
    try {
      if (after.address === before.address) {
        assert.deepEqual(after, before);
        continue;
      }
      const [was, is] = [before, after].map(({ address }) => new URLSearchParams(address.slice(1)));
      for (const choice of was.keys()) {
        const isImplied = choice === "event" && is.size === 0;
        if (changes.test(choice) || isImplied) continue;
        assert.deepEqual(is.getAll(choice), was.getAll(choice), `${choice} was dropped`);
      }

      const shares = JSON.stringify([after.tables, after.texts]).match(/[\d.]+(?=%)/g) ?? [];
      assert(shares.every((share) => Number(share) <= 100));

      const { command, status, stdout, stderr } = await reader.tryCommand();
      assert(
        status === 0 || /^(opreport error: |error: no sample files)/m.test(stderr),
        `${command}\n${stderr}`,
      );
      const assertEqual = after.tables["Traced calls"] ? assertCallsEqual : assertFunctionsEqual;
      assertEqual(after, `${stdout}\n${command}\n${stderr}`);
      withRows += Number(after.tables.Functions.length > 0);

      await page.reload();
      assert.deepEqual(await page.evaluate(view), after);
      await reader.go(-1);
      assert.deepEqual(await page.evaluate(view), before);
      await reader.go(1);
    } catch (error) {
      console.error(`Choice ${choices}, "${name}", from ${before.address} to ${after.address}`);
      throw error;
    }
    [before, choices] = [after, choices + 1];
  }
  assert(withRows >= steps / 4, `only ${withRows} views had rows`);
  console.log(`${steps} choices, ${withRows} with rows`);
});
