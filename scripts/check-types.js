// Runs `tsc --checkJs` on the source, and fails on errors outside the files that biome.json excludes.
// The `exclude` option of tsconfig.json is not enough: tsc still checks such a file once it is imported.

import { spawnSync } from "node:child_process";
import biome from "../biome.json" with { type: "json" };

const excludedPaths = biome.files.includes
  .filter((pattern) => pattern.startsWith("!"))
  .map((pattern) => pattern.slice(1));
const tsc = spawnSync("npx --no -- tsc --checkJs --pretty false", {
  shell: true,
  encoding: "utf8",
  stdio: ["ignore", "pipe", "inherit"],
});
// Each diagnostic starts with "path(line,column)", and its further lines are indented.
const errors = tsc.stdout
  .split(/^(?=\S)/m)
  .filter((text) => text && !excludedPaths.some((path) => text.startsWith(`${path}(`)));
const hasCrashed = tsc.status !== 0 && !tsc.stdout;

if (errors.length > 0 || hasCrashed) {
  console.error(`${errors.join("")}tsc failed with exit code ${tsc.status}.`);
  process.exitCode = 1;
} else {
  console.log("tsc found no errors.");
}
