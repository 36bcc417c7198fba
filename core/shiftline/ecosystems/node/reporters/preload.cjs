// Asks Vitest and Jest for a JSON report as well, however they were started, and narrows them to a selection.
// Also logs which of their test files load each watched file.
const fs = require("fs");
const path = require("path");
const vm = require("vm");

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
  process.env.SHIFTLINE_RUNNER = "vitest";
  const end = process.argv.includes("--") ? process.argv.indexOf("--") : process.argv.length;
  const usual = option("--reporter") === undefined ? ["--reporter=default"] : [];
  process.env.SHIFTLINE_VITEST_REPORT = report;
  process.argv.splice(end, 0, ...usual, `--reporter=${path.join(__dirname, "vitest.mjs")}`, ...selectedFiles());
}

// Jest writes one report. If the command asks for it too, both get it.
function askJest() {
  process.env.SHIFTLINE_RUNNER = "jest";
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

// Both runners compile each module themselves, once for each test file.
function traceLoads(watched) {
  const { appendFileSync } = fs;
  const log = (name, file) => {
    const record = { path: name, span: [0, 0], by: file ? { file } : {} };
    appendFileSync(path.join(__dirname, `trace-${process.pid}.log`), `${JSON.stringify(record)}\n`);
  };
  const loaded = (options, context = globalThis) => {
    const vitest = context.__vitest_worker__;
    // Without isolation, later test files use what the first one loaded.
    const isShared = vitest && (vitest.config?.poolOptions?.[vitest.config.pool]?.isolate ?? vitest.config?.isolate) === false;
    const file = !isShared && (vitest?.filepath ?? context[Symbol.for("$$jest-matchers-object")]?.state?.testPath);
    // Jest gives each test file a copy of the variables.
    for (const { env } of [process, context.process ?? process]) if (env) env.SHIFTLINE_TEST_FILE = file || "";
    const name = String(options?.filename ?? options).replace(/\?.*/, "");
    if (watched.includes(name)) log(name, file);
  };
  // A program that a test file starts may run any file for it. Node's own loader runs a file for no known test.
  const isWorker = !require("worker_threads").isMainThread || /\/node_modules\/(jest-worker|tinypool|vitest)\//.test(program);
  const isStarted = process.env.SHIFTLINE_RUNNER && !isWorker;
  const startedBy = isStarted && process.env.SHIFTLINE_TEST_FILE;
  if (isStarted) watched.forEach((name) => log(name, startedBy));
  if (startedBy) {
    // Other test files may use a server that this one starts.
    const server = require("net").Server.prototype;
    const { listen } = server;
    server.listen = function (...given) {
      watched.forEach((name) => log(name));
      return listen.apply(this, given);
    };
  }
  const { prototype } = require("module");
  const compile = prototype._compile;
  prototype._compile = function (code, name, ...rest) {
    if (watched.includes(name)) log(name, startedBy);
    return compile.call(this, code, name, ...rest);
  };
  const { runInThisContext, compileFunction, Script } = vm;
  vm.runInThisContext = (code, options) => (loaded(options), runInThisContext(code, options));
  vm.compileFunction = (code, names, options) => (
    loaded(options, options?.parsingContext), compileFunction(code, names, options)
  );
  vm.Script = class extends Script {
    #options;
    constructor(code, options) {
      super(code, options);
      this.#options = options;
    }
    runInContext(context, options) {
      loaded(this.#options, context);
      return super.runInContext(context, options);
    }
  };
}

const watchedList = path.join(__dirname, "watched.txt");
if (fs.existsSync(watchedList)) traceLoads(JSON.parse(fs.readFileSync(watchedList, "utf8")));
if (/\/vitest\/vitest\.mjs$/.test(program)) askVitest();
else if (/\/(jest(-cli)?\/bin\/jest|react-scripts\/scripts\/test)\.js$/.test(program)) askJest();
