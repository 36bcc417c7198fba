// A reporter for Vitest that writes Jest's format to a file of its own, so the product's own reports stay as they are.
import fs from "node:fs";

const messages = (task) => (task.result?.errors ?? []).map((error) => `${error.name ?? "Error"}: ${error.message}`);
const suiteMessages = (task) => (task.tasks ? [...messages(task), ...task.tasks.flatMap(suiteMessages)] : []);

function testsIn(suite, titles) {
  return suite.tasks.flatMap((task) => {
    const own = [...titles, task.name];
    if (task.tasks) return testsIn(task, own);
    return [{ fullName: own.join(" "), status: task.result?.state ?? "skip", failureMessages: messages(task) }];
  });
}

export default class Reporter {
  // Vitest 4 calls only this one.
  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }

  onFinished(files = []) {
    const testResults = files.map((file) => ({
      name: file.filepath,
      status: file.result?.state === "fail" ? "failed" : "passed",
      message: suiteMessages(file).join("\n"),
      assertionResults: testsIn(file, []),
    }));
    fs.writeFileSync(process.env.SHIFTLINE_VITEST_REPORT, JSON.stringify({ testResults }));
  }
}
