import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader) => {
  const rows = await reader.table("Functions");
  assert.match(rows[0], /^slower\|0\|\|\|\+128 ms\|.*\|grown\|/);
  await reader.click("Functions", "Δ Total");
  const [first, second] = await reader.table("Functions");
  assert.match(`${first}\n${second}`, /^slower\|.*\|(start|main)\|.*\nslower\|.*\|(start|main)\|/);
  await reader.press("f End");
  assert.match(String((await reader.table("Functions")).at(-1)), /^unchanged\|.*\|steady\|/);
});
