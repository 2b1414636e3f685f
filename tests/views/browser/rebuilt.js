import assert from "node:assert/strict";
import { isGrey, read } from "./reader.js";

await read(async (reader, page) => {
  await page.setViewportSize({ width: 800, height: 600 });
  const [sort, main, steady] = await reader.table("Functions");
  assert.match(sort, /^faster\|−80.0 ms\|80.0 ms\|\|.*\|insertion_sort_by_key\|/);
  assert.match(main, /^faster\|.*\|main\|/);
  assert.match(steady, /^unclear\|\+\d+ µs\|20.0 ms\|20.\d ms\|.*\|leaf\|/);
  assert.match(await reader.text("#verdict"), /^The total: faster/);
  assert.deepEqual(await reader.outOfView("header *, #functions .row :is(.name, .number)"), []);
  assert(isGrey(await reader.flameColour(0.1, 3, 1)));
  const bars = page.locator("#functions .row", { hasText: "leaf" }).locator(".self");
  const fills = await bars.evaluateAll((cells) =>
    cells.map((c) => parseFloat(c.style.getPropertyValue("--fill"))),
  );
  assert(Math.abs(fills[0] - fills[1]) < 1, String(fills));

  await reader.press("f End s");
  assert.match(await reader.text("#source > .note"), /^Before: No file with this code/);
  assert.equal(await page.locator("#source .side:visible").count(), 1);
  const [line] = await reader.rows("#source .rows:focus [aria-selected=true]");
  assert.match(line, /^20.\d ms\|.*hot/);
  assert(Number((await page.locator("#source .side:visible").boundingBox())?.width) > 700);
});
