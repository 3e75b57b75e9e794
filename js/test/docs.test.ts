// Each TypeScript sample in the manual is checked as a module of its own. It may use the globals that
// docs/testdata/PAGE.d.ts declares, and import "./api.gen".

import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";

const root = fileURLToPath(new URL("../..", import.meta.url));
const testdata = join(root, "docs/testdata");
const sample = /^ *```(tsx?)\r?\n(.*?)^ *```/gms;

/** Returns what tsc says of the page's samples, by the page's own line numbers. */
function check(name: string, text: string): string {
  // Only a folder of the repository finds its packages.
  const dir = mkdtempSync(join(testdata, ".samples-"));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const files = [...text.matchAll(sample)].map(({ 1: language, 2: code, index }) => {
    const line = text.slice(0, index).split("\n").length;
    const file = join(dir, `${name}.md.${line}.${language}`);
    writeFileSync(file, `${"\n".repeat(line)}${code}export {};\n`);
    return file;
  });
  const config = {
    files: [...files, join(testdata, `${name}.d.ts`)].filter((file) => existsSync(file)),
    compilerOptions: {
      strict: true,
      noEmit: true,
      module: "preserve",
      jsx: "react-jsx",
      skipLibCheck: true,
      rootDirs: [dir, testdata],
      paths: {
        "eddy-client": [join(root, "js/src/index.ts")],
        "eddy-client/*": [join(root, "js/src/*/index.ts")],
      },
    },
  };
  writeFileSync(join(dir, "tsconfig.json"), JSON.stringify(config));
  const tsc = spawnSync(process.execPath, [join(root, "node_modules/typescript/bin/tsc")], {
    cwd: dir,
    encoding: "utf8",
  });
  return tsc.status === 0 ? "" : `tsc failed:\n${tsc.stdout}${tsc.stderr}`;
}

const pages = ["README.md", ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`)]
  .filter((path) => path.endsWith(".md"))
  .map((path) => ({ name: basename(path, ".md"), text: readFileSync(join(root, path), "utf8") }))
  .filter(({ text }) => text.match(sample));

test.each(pages)("the samples of $name have the right types", ({ name, text }) => {
  expect(check(name, text)).toBe("");
});

test("a stale sample does not", () => {
  const said = check("typescript", "# Stale\n\n```ts\nclient.gone();\nclient.query(api.chat.gone);\n```\n");
  expect(said).toMatch(/\(4,8\).*'gone'.*\n.*\(5,23\).*'gone'/);
});
