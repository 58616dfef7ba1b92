const vscode = require("vscode");

exports.activate = () => {
  const changed = new vscode.EventEmitter();
  vscode.workspace.onDidChangeConfiguration((change) => change.affectsConfiguration("python") && changed.fire({}));
  return {
    environments: {
      getActiveEnvironmentPath: () => ({ path: vscode.workspace.getConfiguration("python").defaultInterpreterPath }),
      resolveEnvironment: async ({ path }) => (path ? { executable: { uri: vscode.Uri.file(path) } } : undefined),
      onDidChangeActiveEnvironmentPath: changed.event,
    },
  };
};
