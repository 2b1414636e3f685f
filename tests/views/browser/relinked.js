import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { read } from "./reader.js";

await read(async (reader, page) => {
  const view = async () => [
    await reader.text("#trail"),
    await reader.text("#detail-name"),
    await reader.text("#detail-image"),
    ...(await reader.chips()),
  ];
  const later = page.url();
  await page.goto(later.replace("report.html", "earlier.html"));
  await reader.click("Functions", "parse");
  await reader.press("z");
  await reader.click("Called by", "serve");
  const [earlier, link] = [await view(), await page.evaluate(() => location.hash)];

  const { command, status, stderr } = await reader.tryCommand();
  assert.deepEqual([status, /lies outside the recording/.test(stderr)], [1, true], stderr);
  const again = spawnSync("bash", ["-c", `cd elsewhere; ${command} session:previous`]);
  assert.match(String(again.stdout), /^\d+ .* parse$/m);

  await page.goto(later + link);
  assert.deepEqual(await view(), earlier);
  await page.goto("about:blank");
  await page.goto(later + link.replaceAll("serve", "gone"));
  assert.match(await reader.text("#functions .nothing"), /^No samples/);
  assert.equal(await reader.text("#detail-name"), "gone");
});
