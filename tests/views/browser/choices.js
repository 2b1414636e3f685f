// Choices that contradict each other, and what people really type and click.

import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  const nothing = () => reader.text("#functions .nothing");
  const trail = () => page.locator("#trail button").allInnerTexts();
  const selected = () => reader.text("#detail-name");

  // Only thread 5 runs `load`, and only thread 6 has switches.
  await page.selectOption("#event", { label: "PAGE_FAULTS:7" });
  await reader.press("f Home z");
  assert.deepEqual(await trail(), ["all", "editor", "main", "load"]);
  await reader.menu("tid");
  await page.getByLabel("6", { exact: true }).check();
  await reader.press("Escape");
  assert.deepEqual([await trail(), await selected()], [["all", "editor", "main", "load"], "load"]);
  assert.match(await nothing(), /^No samples/);
  await page.selectOption("#event", { label: "SWITCHES:1" });
  assert.deepEqual(await reader.chips(), ["tid: 6", "zoom: load"]);
  await page.getByRole("button", { name: "Remove all" }).click();
  assert.deepEqual(await reader.functions(), ["draw", "main"]);
  await page.selectOption("#event", { label: "TIMER:100000" });
  assert.match(await reader.text("#flame-legend"), /libz.so/);

  await reader.press("f i");
  await reader.doubleClick(
    page.getByRole("grid", { name: "Applications" }).getByText("editor").first(),
  );
  await page.locator("#functions").getByText("pack").click();
  await reader.press("z");
  assert.deepEqual(await trail(), ["all", "editor", "main", "draw", "pack"]);
  await reader.press("Escape");
  await reader.doubleClick(page.getByRole("grid", { name: "Called by" }).getByText("send"));
  assert.equal(await selected(), "send");

  for (const typed of ["pack ", "/PACK/i"]) {
    await page.fill("#search", typed);
    assert.deepEqual(await reader.functions(), ["pack"]);
  }
  assert.match(await reader.runCommand(), /symbol name\n450 .* pack\n$/);
  await page.fill("#search", "/pa(ck/");
  assert.match(await nothing(), /^That is no regular expression: \w/);
  await page.fill("#search", "");
  await page.locator("#functions").getByText("main").first().click();
  await reader.press("/ a Enter");
  assert.equal(await selected(), "pack");

  await reader.press("i");
  await page.getByLabel("Search applications").fill("mail");
  await reader.press("Escape");
  assert.deepEqual(
    [await page.inputValue("#search"), (await reader.table("Applications")).length],
    ["a", 2],
  );
  const least = page.locator("#function-limits").getByLabel("Least samples");
  await least.fill("1k");
  assert.deepEqual(await reader.functions(), []);
  await least.fill("1x");
  assert.match(await nothing(), /must be a number/);
  await reader.press("Escape Escape m Enter");
  assert(await page.locator("#source").isVisible());

  await page.setViewportSize({ width: 800, height: 600 });
  await reader.press("c");
  assert.deepEqual(await reader.outOfView("header *, section, #calls .row"), []);
});
