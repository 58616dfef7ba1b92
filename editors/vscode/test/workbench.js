// VS Code for a test: code-server on loopback with the packed extension, in headless Chromium.

const { execFileSync, spawn } = require("node:child_process");
const { randomUUID } = require("node:crypto");
const { once } = require("node:events");
const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { chromium } = require("playwright-core");

const EXTENSION = path.dirname(__dirname);
const SETTINGS = {
  "workbench.startupEditor": "none",
  "workbench.secondarySideBar.defaultVisibility": "hidden",
  "workbench.colorTheme": "Default Light Modern",
  "chat.disableAIFeatures": true,
  "editor.minimap.enabled": false,
  "extensions.ignoreRecommendations": true,
  "files.autoSave": "off",
  // The built-in extensions take no notice of --disable-telemetry.
  "telemetry.telemetryLevel": "off",
  "workbench.enableExperiments": false,
  "extensions.autoCheckUpdates": false,
  "json.schemaDownload.enable": false,
  "npm.fetchOnlinePackageInfo": false,
};

for (const signal of ["SIGINT", "SIGTERM"]) {
  process.once(signal, () => process.exit(1));
}

class Workbench {
  /** Starts VS Code with `PATH`, and with a stand-in for the Python extension if `python` is set. */
  static async start({ PATH = process.env.PATH, python = false } = {}) {
    const self = new Workbench();
    self.home = fs.mkdtempSync(path.join(os.tmpdir(), "tapefix-vscode-"));
    try {
      await self.#launch(PATH, python);
    } catch (error) {
      await self.stop();
      throw error;
    }
    return self;
  }

  async #launch(PATH, python) {
    const at = (name) => path.join(this.home, name);
    const password = randomUUID();
    // Without VSCODE_CLI, extensions get the PATH of a login shell.
    const env = { ...process.env, PATH, PASSWORD: password, EXTENSIONS_GALLERY: "{}", VSCODE_CLI: "1" };
    const folders = ["--config", at("config.yaml"), "--user-data-dir", at("data"), "--extensions-dir", at("added")];
    const settings = JSON.stringify(SETTINGS);
    this.write(this.home, { "data/User/settings.json": settings, "data/Machine/settings.json": settings });
    const packages = [path.join(EXTENSION, "tapefix.vsix")];
    if (python) {
      const pack = ["package", "--skip-license", "--allow-missing-repository", "--no-dependencies", "-o", at("p.vsix")];
      execFileSync(path.join(EXTENSION, "node_modules/.bin/vsce"), pack, {
        cwd: path.join(__dirname, "python-stand-in"),
        stdio: "pipe",
      });
      packages.push(at("p.vsix"));
    }
    const install = packages.flatMap((file) => ["--install-extension", file]);
    execFileSync(process.env.CODE_SERVER, [...folders, ...install], { env });

    const quiet = ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"];
    const options = { env, detached: true, stdio: ["ignore", "pipe", "ignore"] };
    this.server = spawn(process.env.CODE_SERVER, [...folders, ...quiet, "--bind-addr", "127.0.0.1:0"], options);
    // In a process group of its own, it would outlive an interrupted test.
    process.once("exit", () => this.#running() && process.kill(-this.server.pid));
    this.address = await new Promise((resolve, reject) => {
      this.server.on("exit", (status) => reject(new Error(`code-server ended with status ${status}`)));
      this.server.stdout.on("data", (line) => {
        const found = /listening on (http:\S+)/.exec(line);
        if (found) resolve(found[1]);
      });
    });
    this.browser = await chromium.launch({
      executablePath: process.env.CHROMIUM,
      args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
    });
    this.context = await this.browser.newContext({ viewport: { width: 1180, height: 560 } });
    this.context.setDefaultTimeout(45_000);
    await this.context.request.post(`${this.address}login`, { form: { password } });
  }

  write(folder, files) {
    for (const [name, text] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
      fs.writeFileSync(path.join(folder, name), text);
    }
  }

  read(name) {
    return fs.readFileSync(path.join(this.folder, name), "utf8");
  }

  /** Opens a new folder of `files` in a new window, and the first of them in an editor. */
  async open(files) {
    this.folder = path.join(fs.mkdtempSync(path.join(this.home, "case-")), "autoencoder");
    this.write(this.folder, files);
    await this.page?.close();
    this.page = await this.context.newPage();
    await this.page.goto(`${this.address}?folder=${encodeURIComponent(this.folder)}`);
    await this.page.getByRole("treeitem", { name: Object.keys(files)[0] }).dblclick();
    return this.page;
  }

  async command(name) {
    await this.page.keyboard.press("F1");
    await this.page.locator(".quick-input-box input").fill(`>${name}`);
    await this.page.locator(".quick-input-list .label-name").getByText(name, { exact: true }).first().click();
  }

  #running() {
    return this.server?.exitCode === null && this.server.signalCode === null;
  }

  async stop() {
    await this.browser?.close();
    if (this.#running()) {
      process.kill(-this.server.pid);
      await once(this.server, "exit");
    }
    fs.rmSync(this.home, { recursive: true, force: true, maxRetries: 10 });
  }
}

module.exports = { Workbench };
