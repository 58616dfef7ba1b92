// Finds the command that starts tapefix.

const { execFile } = require("node:child_process");
const os = require("node:os");
const path = require("node:path");
const vscode = require("vscode");

/** The Python extension's view of environments, or undefined if it is missing or broken. */
async function pythonEnvironments() {
  try {
    return (await vscode.extensions.getExtension("ms-python.python")?.activate())?.environments;
  } catch {
    return undefined;
  }
}

/** The places to look, best first, each as `{ command, args, where }`. */
async function candidates() {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
  const setting = vscode.workspace.getConfiguration("tapefix").get("path");
  if (setting) {
    const expanded = setting.replace(/^~(?=[/\\])/, os.homedir()).replace("${workspaceFolder}", folder?.fsPath ?? ".");
    const command = /[/\\]/.test(expanded) ? path.resolve(folder?.fsPath ?? ".", expanded) : expanded;
    return [{ command, args: [], where: `at ${command} (the setting tapefix.path)` }];
  }
  const onPath = { command: "tapefix", args: [], where: "on PATH" };
  const environments = await pythonEnvironments();
  const selected = await environments?.resolveEnvironment(environments.getActiveEnvironmentPath(folder));
  const python = selected?.executable.uri?.fsPath;
  // -P keeps the project's own modules, a random.py say, from shadowing those that tapefix imports.
  return python ? [{ command: python, args: ["-P", "-m", "tapefix"], where: `in ${python}` }, onPath] : [onPath];
}

/** The first of `places` where tapefix runs, or undefined. Says in `log` why each other one failed. */
async function firstThatRuns(places, log) {
  for (const place of places) {
    const error = await new Promise((resolve) => {
      execFile(place.command, [...place.args, "--version"], { timeout: 30_000 }, resolve);
    }).catch((refusal) => refusal);
    if (!error) {
      log.info(`Using tapefix ${place.where}`);
      return place;
    }
    log.info(`No tapefix ${place.where}: ${error.message.trim()}`);
  }
  return undefined;
}

module.exports = { candidates, firstThatRuns, pythonEnvironments };
