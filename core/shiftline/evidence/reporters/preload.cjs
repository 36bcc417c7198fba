// Asks Vitest and Jest for a JSON report as well, however they were started, and narrows them to a selection.
const fs = require("fs");
const path = require("path");

const program = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
const report = path.join(__dirname, `node-${process.pid}.json`);

function selectedFiles() {
  const file = path.join(__dirname, "selection.txt");
  const selection = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : null;
  const names = Object.keys(selection ? selection.files : {}).filter((name) => /\.[cm]?[jt]sx?$/.test(name));
  if (names.length) fs.writeFileSync(path.join(__dirname, "narrowed"), "");
  // The runner may have been started in a subfolder, so only the end of each path is sure to match.
  return names.map((name) => path.basename(name));
}

if (/\/vitest\/vitest\.mjs$/.test(program)) {
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  process.argv.splice(end, 0, "--reporter=default", "--reporter=json", `--outputFile.json=${report}`, ...selectedFiles());
} else if (/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/.test(program)) {
  process.argv.splice(2, 0, "--json", `--outputFile=${report}`, ...selectedFiles());
}
