import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  const at = async (/** @type {number} */ across, /** @type {number} */ level) => {
    await page.mouse.move(...(await reader.flamePoint(across, level)));
    return (await reader.text("#flame-status")).replace(/ \(.* · /, " ");
  };
  await reader.press("v");
  assert.equal(await at(0.4, 1), "50.00% pack");
  assert.equal(await at(0.6, 1), "36.36% draw");
  assert.equal(await at(0.1, 2), "27.27% draw");
  assert.equal(await at(0.4, 2), "22.73% send");
  assert.equal(await at(0.25, 3), "9.09% [cut short]");
  await reader.doubleClick(await reader.flamePoint(0.4, 2));
  await reader.settle();
  assert.equal(await at(0.9, 0), "22.73% send");
  assert.equal(await at(0.9, 2), "22.73% mailer");
  await reader.press("g ArrowUp ArrowDown");
  assert.equal(await reader.text("#detail-name"), "draw");
  await reader.press("Escape v");
  assert.equal(await at(0.1, 1), "72.73% editor");
});
