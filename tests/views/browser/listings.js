import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  const cursor = async (/** @type {string} */ panel) =>
    (await reader.rows(`#${panel} [aria-selected=true]`))[0];

  await reader.press("f Enter");
  assert.equal(
    await cursor("source"),
    "80.00%|1,600||10|        sink += i; /* hot */ // </script><b>|",
  );
  assert.match(await reader.text("#source .listing > .note"), /newer than the code that ran/);
  await reader.press("s n");
  assert.equal(await cursor("source"), "||5.00%|11|    tucked(n);|");
  await reader.press("Home");
  const [file, first] = await reader.rows("#source .row");
  assert.match(file, /src\/layers.c$/);
  assert.match(first, /^\|\|\|5\|/);

  await page.setViewportSize({ width: 800, height: 600 });
  await reader.press("s n p");
  const left = async () => (await page.locator("#source .row .self").first().boundingBox())?.x;
  const before = await left();
  const scrolled = await page
    .locator("#source .rows")
    .evaluate((rows) => ((rows.scrollLeft = 90), rows.scrollLeft));
  await reader.settle();
  assert.deepEqual([scrolled, await left()], [90, before]);
  await page.setViewportSize({ width: 1440, height: 900 });

  await reader.press("a");
  assert.match(await cursor("assembly"), /^80.00%\|1,600\|\|[0-9a-f]+\|\w.*\|layers.c:10$/);

  await reader.doubleClick(page.locator("#functions").getByText("tucked"));
  assert.equal(await cursor("source"), "5.00%|100||5|    sink = n * 7; /* inlined */|");
  await reader.doubleClick(page.locator("#functions").getByText("middle"));
  assert.equal(await cursor("source"), "||85.00%|16|    leaf(n); /* calls leaf */|");
  await reader.press("s n");
  assert.match(await cursor("source"), /^15.00%\|300\|\|15\|/);

  // The lines follow a zoom into the recursion, whose 1,000 samples count once.
  await reader.doubleClick(await reader.flamePoint(0.9, 4));
  await page.locator("#functions").getByText("middle").click();
  assert.equal(await cursor("source"), "||50.00%|16|    leaf(n); /* calls leaf */|");
});
