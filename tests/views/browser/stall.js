import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader, page) => {
  // The stall is five pixels wide.
  await reader.drag(64 / 128, 64.48 / 128);
  assert.match(await reader.text("#range"), /^480 ms from \d\d:\d\d:54\.000$/);
  assert.equal((await reader.functions())[0], "stall");

  // The range now has the middle fifth of the timeline, and a drag within a slice takes that slice.
  await reader.drag(0.45, 0.46);
  assert.match(await reader.text("#range"), /^160 ms from /);
  await page.click("#magnify");
  await reader.drag(0.1, 0.6);
  assert.match(await reader.text("#range"), /^6[34]\.\d s from /);
});
