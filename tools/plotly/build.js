// Builds the part of plotly.js that the charts use, and gathers the licences of all that is in it.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const OUTPUT = "../../paddlemem/render/plotly/";
const read = (path) => readFileSync(path, "utf8");
const about = (folder) => JSON.parse(read(`${folder}/package.json`));

const { metafile } = await build({
  entryPoints: ["entry.cjs"],
  outfile: `${OUTPUT}plotly.min.js`,
  bundle: true,
  minify: true,
  metafile: true,
  format: "iife",
  globalName: "Plotly",
  target: "es2018",
  // With RequireJS on the page, as in the classic notebook, its modules would register themselves there.
  define: { global: "window", "define.amd": "false" },
  loader: { ".css": "empty" }, // only maps have a style sheet
  banner: { js: `/*! Part of plotly.js ${about("node_modules/plotly.js").version}. Copyright Plotly, Inc. MIT licence. */` },
});

const folders = new Set(Object.keys(metafile.inputs).flatMap((path) => path.match(/.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const licences = [...folders].sort().map((folder) => {
  const { name, version, license } = about(folder);
  const texts = readdirSync(folder).filter((file) => /^licen[cs]e/i.test(file));
  return [`${name} ${version} (${license})`, ...texts.map((file) => read(`${folder}/${file}`).trim())].join("\n\n");
});
writeFileSync(`${OUTPUT}LICENSES.txt`, `${licences.join("\n\n--------\n\n")}\n`);
