import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  assert.equal(await page.inputValue("#event"), "TIMER");
  await page.selectOption("#event", { label: "PAGE_FAULTS:7" });
  assert.deepEqual(await reader.functions(), ["load", "draw", "main"]);
  assert.deepEqual(await reader.menu("tid"), ["5|20|66.67%|Leave out", "6|10|33.33%|Leave out"]);
  await page.getByLabel("6", { exact: true }).check();
  assert.equal((await reader.table("Functions"))[0], "33.33%|10|33.33%|10|draw|editor");
  await reader.press("Escape Escape");
  await page.selectOption("#event", { label: "TIMER:100000" });
  assert.match(await reader.text("#summary"), /^1,000 samples · 100 ms of CPU time/);
  assert.deepEqual(await reader.table("Functions"), [
    "45.00%|450|45.00%|450|pack|libz.so",
    "40.00%|400|60.00%|600|draw|editor",
    "10.00%|100|70.00%|700|main|editor",
    "5.00%|50|30.00%|300|send|mailer",
    "||30.00%|300|main|mailer",
  ]);

  await reader.click("Functions", "Function");
  assert.deepEqual(await reader.functions(), ["draw", "main", "main", "pack", "send"]);
  await reader.press("Enter");
  assert.deepEqual(await reader.functions(), ["send", "pack", "main", "main", "draw"]);
  await reader.click("Functions", "Total");
  assert.deepEqual((await reader.functions()).slice(0, 3), ["main", "draw", "pack"]);

  await reader.press("/ A");
  assert.deepEqual(await reader.functions(), ["main", "draw", "pack", "main"]);
  await page.fill("#search", "/^(s|p)/");
  assert.deepEqual(await reader.functions(), ["pack", "send"]);
  assert.equal(await reader.text("#function-count"), "2 of 5");
  await reader.press("Enter");
  assert.deepEqual(await reader.table("Called by"), [
    "25.00%|250|send|mailer",
    "20.00%|200|draw|editor",
  ]);
  await reader.press("Escape c ArrowDown Enter");
  assert.equal(await reader.text("#detail-name"), "send");
  assert.deepEqual(await reader.table("Calls"), ["25.00%|250|pack|libz.so"]);

  const limits = page.locator("#function-limits");
  await limits.getByLabel("Least samples").fill("100");
  assert.deepEqual(await reader.functions(), ["main", "draw", "pack"]);
  await limits.getByLabel("Least percent").fill("45");
  assert.deepEqual(await reader.functions(), ["pack"]);
  await limits.getByLabel("The cost to limit").selectOption("total");
  assert.deepEqual(await reader.functions(), ["main", "draw", "pack"]);
  await limits.getByLabel("Least percent").fill("");

  await reader.press("Escape i");
  assert.deepEqual(await reader.table("Applications"), [
    "70.00%|700|editor|/apps/editor",
    "30.00%|300|mailer|/apps/mailer",
  ]);
  await reader.press("End Enter");
  assert.deepEqual(await reader.table("Images"), [
    "25.00%|250|25.00%|250|libz.so|/apps/libz.so",
    "5.00%|50|30.00%|300|mailer|/apps/mailer",
  ]);
  await reader.click("Images", "libz.so");
  assert.deepEqual(await reader.table("Functions"), ["25.00%|250|25.00%|250|pack|libz.so"]);
  await reader.press("Escape Escape");
  assert.equal((await reader.functions()).length, 5);
  await page.getByLabel("Search images").fill("edit");
  assert.deepEqual(await reader.table("Images"), ["50.00%|500|70.00%|700|editor|/apps/editor"]);
});
