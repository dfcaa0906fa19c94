// What `stigma types` does to files.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

function folderFor(t) {
  const folder = fs.mkdtempSync(join(tmpdir(), "stigma-types-"));
  t.after(() => fs.rmSync(folder, { recursive: true }));
  const types = (...args) => spawnSync(process.env.STIGMA, ["types", ...args], { cwd: folder, encoding: "utf8" });
  return { folder, types };
}

test("a check fails until the files are written, and again once one is stale", (t) => {
  const { folder, types } = folderFor(t);
  const files = ["web/ember.ts", "Assets/Game/Ember.cs"];
  assert.equal(types("--check", ...files).status, 1);
  assert.deepEqual(fs.readdirSync(folder), []);
  assert.equal(types(...files).status, 0);
  const path = join(folder, files[1]);
  fs.writeFileSync(path, fs.readFileSync(path, "utf8").replaceAll("\n", "\r\n"));
  assert.equal(types("--check", ...files).status, 0, "the ends of lines do not count");
  fs.appendFileSync(path, "// stale");
  assert.match(types("--check", ...files).stderr, /Ember.cs" is missing or out of date/);
  assert.match(types(...files).stdout, /ember.ts" is up to date.\nWrote "Assets/);
});

test("a file that someone wrote, or a name of no known language, is refused before anything is written", (t) => {
  const { folder, types } = folderFor(t);
  fs.writeFileSync(join(folder, "Ship.cs"), "class Ship {}");
  fs.mkdirSync(join(folder, "folder.ts"));
  for (const bad of ["Ship.cs", "ember.js", "ember.d.ts", "folder.ts"]) {
    assert.equal(types("good.ts", bad).status, 2, bad);
  }
  assert.deepEqual(fs.readdirSync(folder).sort(), ["Ship.cs", "folder.ts"]);
  assert.equal(fs.readFileSync(join(folder, "Ship.cs"), "utf8"), "class Ship {}");
});
