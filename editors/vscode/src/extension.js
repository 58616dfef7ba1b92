// Starts `tapefix server`, and starts it again when the environment or the settings change.

const vscode = require("vscode");
const { LanguageClient } = require("vscode-languageclient/node");
const { candidates, firstThatRuns, pythonEnvironments } = require("./locate");

let client;
let queue = Promise.resolve();

// VS Code drops the versions of a code action's edit. An action without an edit is sent back to the
// server when it is chosen, and the server then gives the edit only if the files are as they were.
async function provideCodeActions(document, range, context, token, next) {
  const actions = await next(document, range, context, token);
  for (const action of actions ?? []) {
    action.edit = undefined;
  }
  return actions;
}

async function explainMissing(places) {
  const choice = await vscode.window.showWarningMessage(
    `tapefix was not found ${places.map((place) => place.where).join(" or ")}. ` +
      'In a clone of its repository, run "pip install ." (Python 3.11 or later) or "pipx install .", then retry.',
    "Retry",
    "Set the path",
  );
  if (choice === "Retry") {
    await vscode.commands.executeCommand("tapefix.restart");
  } else if (choice) {
    await vscode.commands.executeCommand("workbench.action.openSettings", "tapefix.path");
  }
}

async function start(log) {
  const places = await candidates();
  const found = await firstThatRuns(places, log);
  if (!found) {
    // Not awaited: a restart must not wait for the message to be dismissed.
    explainMissing(places);
    return;
  }
  client = new LanguageClient(
    "tapefix",
    { command: found.command, args: [...found.args, "server"] },
    {
      documentSelector: ["file", "untitled", "vscode-notebook-cell"].map((scheme) => ({ scheme, language: "python" })),
      initializationOptions: { debounce: vscode.workspace.getConfiguration("tapefix").get("debounce") },
      middleware: { provideCodeActions },
      outputChannel: log,
    },
  );
  await client.start();
}

async function stop() {
  const running = client;
  client = undefined;
  // A server that has died or hangs cannot be stopped politely; the client then ends its process.
  await running?.dispose().catch(() => {});
}

async function activate(context) {
  const log = vscode.window.createOutputChannel("tapefix", { log: true });
  const restart = () => {
    queue = queue
      .then(stop)
      .then(() => start(log))
      .catch((error) => log.error(error));
    return queue;
  };
  context.subscriptions.push(
    log,
    vscode.commands.registerCommand("tapefix.restart", restart),
    vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("tapefix") && restart()),
  );
  (await pythonEnvironments())?.onDidChangeActiveEnvironmentPath(restart, undefined, context.subscriptions);
  await restart();
}

module.exports = { activate, deactivate: () => queue.then(stop) };
