import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  const view = async () => [
    await reader.text("#summary"),
    await reader.text("#trail"),
    await reader.text("#detail-name"),
    await page.inputValue("#search"),
    await page.inputValue("#event"),
    ...(await reader.table("Functions")),
  ];
  const first = await view();
  await page.fill("#search", "/^(pack|send)$/");
  await reader.press("/ Enter");
  const searched = await view();
  await reader.press("z");
  const zoomed = await view();
  assert.notDeepEqual(zoomed, searched);
  await reader.go(-1);
  assert.deepEqual(await view(), searched);
  await reader.go(-1);
  assert.deepEqual(await view(), first);
  await reader.go(2);
  assert.deepEqual(await view(), zoomed);

  await reader.press("Escape Escape");
  await reader.click("Functions", "Function");
  await page.locator("#function-limits").getByLabel("Least samples").fill("0.1k");
  await page.waitForFunction(() => location.hash.includes("0.1k"));
  const limited = await view();
  assert.deepEqual(await reader.functions(), ["draw", "main", "pack"]);
  await page.reload();
  assert.deepEqual(await view(), limited);
  const link = await page.evaluate(() => location.href);
  // Playwright loses track of a page that Firefox restores from its history.
  if (!reader.isFirefox) {
    await page.goto("about:blank");
    await page.goBack();
    assert.deepEqual(await view(), limited);
  }

  await page.goto("about:blank");
  await page.goto(
    link.replace(/#.*/, "#event=7&range=2..1&detail=traced&overview=traced&enlarged=x"),
  );
  assert.deepEqual(await view(), first);
});
