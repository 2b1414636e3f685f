import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader) => {
  assert.equal(
    await reader.text("#summary"),
    "1,600 samples · 1.60 s of wall-clock time in all threads · state:blocked · " +
      "from 0.000 to 1.000 s",
  );
  assert.deepEqual(await reader.functions(), ["[wait, no stack]", "lock", "main"]);
  await reader.press("i");
  assert.deepEqual(await reader.table("By thread"), [
    "62.50%|1,000|thread:<b>idle;1",
    "37.50%|600|thread:worker",
  ]);
  await reader.press("End Enter");
  assert.deepEqual(await reader.functions(), ["lock", "main"]);
  assert.match(await reader.runCommand(), /symbol name\n600 .* lock\n0 .* main\n$/);
});
