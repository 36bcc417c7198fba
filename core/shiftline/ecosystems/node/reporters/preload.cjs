// Asks Vitest and Jest for a JSON report as well, however they were started, and narrows them to a selection.
const fs = require("fs");
const path = require("path");

const program = process.argv[1] && fs.existsSync(process.argv[1]) ? fs.realpathSync(process.argv[1]) : "";
const report = path.join(__dirname, `node-${process.pid}-${Date.now()}.json`);

function selectedFiles() {
  const file = path.join(__dirname, "selection.txt");
  const selection = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : null;
  const names = Object.keys(selection ? selection.files : {}).filter((name) => /\.[cm]?[jt]sx?$/.test(name));
  if (names.length) fs.writeFileSync(path.join(__dirname, "narrowed"), "");
  // The runner may have been started in a subfolder, so only the end of each path is sure to match.
  return names.map((name) => path.basename(name));
}

// The value of the last of these options, whether it follows `=` or a space.
function option(...names) {
  const values = process.argv.flatMap((word, at) => {
    const [name, ...value] = word.split("=");
    return names.includes(name) ? [value.length ? value.join("=") : (process.argv[at + 1] ?? "")] : [];
  });
  return values.pop();
}

function askVitest() {
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  const usual = option("--reporter") === undefined ? ["--reporter=default"] : [];
  process.env.SHIFTLINE_VITEST_REPORT = report;
  process.argv.splice(end, 0, ...usual, `--reporter=${path.join(__dirname, "vitest.mjs")}`, ...selectedFiles());
}

// Jest writes one report. If the command asks for it too, both get it.
function askJest() {
  const own = option("--outputFile", "--output-file");
  const asksForJson = option("--json") !== undefined;
  const [from, to] = own ? [path.resolve(own), report] : [report, asksForJson && process.stdout.fd];
  const written = () => (fs.existsSync(from) && fs.statSync(from).isFile() ? fs.statSync(from).mtimeMs : 0);
  const before = written();
  process.on("exit", () => to && written() !== before && fs.writeFileSync(to, fs.readFileSync(from)));
  // Jest takes each name as a regular expression.
  const patterns = selectedFiles().map((name) => name.replace(/[[\](){}+*?^$|]/g, "."));
  process.argv.splice(2, 0, ...patterns, ...(asksForJson ? [] : ["--json"]), ...(own ? [] : [`--outputFile=${report}`]));
}

if (/\/vitest\/vitest\.mjs$/.test(program)) askVitest();
else if (/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/.test(program)) askJest();
