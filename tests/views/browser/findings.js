import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { read } from "./reader.js";

await read(async (reader, page) => {
  const json = execFileSync("opreport", ["--explain", "--format=json"], { cwd: "elsewhere" });
  /** @type {{ findings: { text: string }[] }} */
  const { findings } = JSON.parse(String(json));
  const links = await page.locator("#findings a").allTextContents();
  assert.deepEqual(
    links.map((link) => link.replace(/^[^:]*: /, "")),
    findings.map(({ text }) => text),
  );
  assert.match(links[0], /^Disk: .*<b>writer/);

  // The wait for the disk has a strong colour, and the sleep a pale one.
  const strength = async (/** @type {number} */ lane) => {
    const colour = await reader.colourAt(".lanes canvas", ...(await reader.lanePoint(0.5, lane)));
    return Math.max(...colour) - Math.min(...colour);
  };
  assert((await strength(1)) > 2 * (await strength(2)));

  await page.locator("#findings a").first().click();
  await page.waitForSelector("#findings [aria-current=true]");
  assert.match(await reader.text("#summary"), /^1,500 of 4,000 samples.* in thread <b>writer/);
  assert.equal(await reader.text("#detail-name"), "commit");
  await reader.go(-1);
  assert.deepEqual(await reader.chips(), []);
  await reader.press("e");
  assert(await page.locator("#findings").isHidden());
});
