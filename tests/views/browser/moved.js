import assert from "node:assert/strict";
import { read } from "./reader.js";

await read(async (reader) => {
  const rows = await reader.table("Functions");
  assert.deepEqual((await reader.functions()).sort(), ["main", "sort", "steady", "work"]);
  assert.match(
    String(rows.find((row) => row.includes("|sort|"))),
    /\|\+4.00 ms\|3.00 ms\|7.00 ms\|/,
  );
  assert.match(
    String(rows.find((row) => row.includes("|work|"))),
    /\|−4.00 ms\|6.00 ms\|2.00 ms\|/,
  );
});
