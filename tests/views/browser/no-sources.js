import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader) => {
  await reader.press("f Home s");
  const [hottest] = await reader.rows("#source .rows:focus [aria-selected=true]");
  assert.match(hottest, /^60.00%\|.*\b10\b/);
  assert.match(await reader.text("#source"), /made with --no-sources/);
  await reader.press("a");
  assert.match(await reader.text("#assembly"), /made with --no-sources/);
});
