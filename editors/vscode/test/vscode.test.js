// Uses the packed extension as a person would. Run by `editors/ci vscode`.

const assert = require("node:assert/strict");
const { execFileSync } = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");
const { after, before, describe, it } = require("node:test");
const { setTimeout: sleep } = require("node:timers/promises");
const { Workbench } = require("./workbench");

const sample = (name) => fs.readFileSync(path.join(__dirname, "../../project", name), "utf8");
const [TRAIN, LOSSES] = [sample("train.py"), sample("losses.py")];
const repaired = (text) =>
  text.replace(/import numpy as np\r?\n/, "").replace(/tf\.convert_to_tensor.*float32\)/, "tf.norm(images - restored)");
const CALL = "reconstruction_error(model, images)";
const TWO_CUTS = `import numpy as np\n${TRAIN.replace(CALL, `np.square(${CALL})`)}`;

let code;

/** A test that leaves a picture of the window if it fails. */
function check(name, body) {
  it(name, () =>
    body().catch(async (error) => {
      await code.page?.screenshot({ path: path.join(__dirname, "failure.png") });
      throw error;
    }),
  );
}

const squiggle = () => code.page.locator(".squiggly-error").first();

/** Clicks on the finding and opens its quick-fixes. Returns the entry of the repair. */
async function openMenu() {
  await squiggle().click({ force: true });
  await code.page.locator(".codicon[class*=lightbulb], .codicon[class*=light-bulb]").first().waitFor();
  const repair = code.page.locator(".action-widget .monaco-list-row.action").first();
  // VS Code forgets that the menu was asked for if it refreshes the light bulb before the answer comes.
  for (let tries = 0; tries < 4 && !(await repair.isVisible()); tries++) {
    await code.page.keyboard.press("Control+.");
    await repair.waitFor({ timeout: 10_000 }).catch(() => {});
  }
  await repair.waitFor();
  return repair;
}

async function quickFix() {
  await openMenu();
  await code.page.keyboard.press("Enter");
  await squiggle().waitFor({ state: "detached" });
}

async function onDisk(name, wanted, view = (text) => text) {
  for (let tries = 0; tries < 300 && view(code.read(name)) !== wanted; tries++) {
    await sleep(100);
  }
  assert.equal(view(code.read(name)), wanted);
}

describe("with tapefix on PATH", () => {
  before(async () => (code = await Workbench.start()));
  after(() => code?.stop());

  check("the quick-fix repairs a helper whose tape is in another file", async () => {
    const page = await code.open({ "losses.py": LOSSES, "train.py": TRAIN });
    if (process.env.SCREENSHOT) {
      await squiggle().waitFor();
      await code.command("View: Toggle Primary Side Bar Visibility");
      await code.command("View: Toggle Problems");
    }
    assert.match(await (await openMenu()).innerText(), /TensorFlow ops/);
    if (process.env.SCREENSHOT) {
      await page.screenshot({ path: process.env.SCREENSHOT });
    }
    await page.keyboard.press("Enter");
    await squiggle().waitFor({ state: "detached" });
    await page.keyboard.press("Control+s");
    await onDisk("losses.py", repaired(LOSSES));
  });

  check("a repair of two files is undone in one step", async () => {
    const page = await code.open({ "losses.py": LOSSES, "train.py": TWO_CUTS });
    await quickFix();
    await code.command("File: Save All Files");
    await onDisk("losses.py", repaired(LOSSES));
    await onDisk("train.py", TRAIN.replace(CALL, `tf.square(${CALL})`));
    await page.locator(".view-line").first().click();
    await page.keyboard.press("Control+z");
    // Only tabs are saved, and VS Code takes a moment to open one for the file that was closed.
    await page.locator(".tab.dirty").nth(1).waitFor();
    await code.command("File: Save All Files");
    await onDisk("losses.py", LOSSES);
    await onDisk("train.py", TWO_CUTS);
  });

  check("a repair is refused if a file changes while the menu is open", async () => {
    const page = await code.open({ "losses.py": LOSSES, "train.py": TWO_CUTS });
    await openMenu();
    // With no line moved, the diagnostics stay the same and so does the menu.
    code.write(code.folder, { "train.py": `${TWO_CUTS}# added\n` });
    await page.keyboard.press("Enter");
    await page.locator(".notification-toast", { hasText: "train.py has changed" }).waitFor();
    assert.equal(await page.locator(".tab.dirty").count(), 0);
    assert.deepEqual([code.read("losses.py"), code.read("train.py")], [LOSSES, `${TWO_CUTS}# added\n`]);
  });

  check("fix-all on saving keeps emoji and CRLF", async () => {
    const losses = LOSSES.replace("    return", '    größe = "🎯"; return').replaceAll("\n", "\r\n");
    const settings = JSON.stringify({ "editor.codeActionsOnSave": { "source.fixAll.tapefix": "explicit" } });
    const page = await code.open({ "losses.py": losses, "train.py": TRAIN, ".vscode/settings.json": settings });
    await squiggle().click({ force: true });
    // VS Code reads the folder's settings some time after it has opened the file.
    for (let tries = 0; tries < 10 && code.read("losses.py") === losses; tries++) {
      await page.keyboard.press("Control+s");
      await sleep(2000);
    }
    await onDisk("losses.py", repaired(losses));
  });

  check("a notebook is repaired from a tape in a later cell", async () => {
    const tape = TRAIN.replace(/^[^]*?def/, "def");
    const cells = [LOSSES, tape].map((source) => ({ cell_type: "code", metadata: {}, outputs: [], source }));
    cells.unshift({ cell_type: "markdown", metadata: {}, source: "The loss" });
    const metadata = { language_info: { name: "python" } };
    const page = await code.open({ "study.ipynb": JSON.stringify({ cells, metadata, nbformat: 4, nbformat_minor: 4 }) });
    await quickFix();
    await page.keyboard.press("Control+s");
    const wanted = `import numpy as np\n${repaired(LOSSES)}`;
    await onDisk("study.ipynb", wanted, (text) => [JSON.parse(text).cells[1].source].flat().join(""));
  });
});

describe("with tapefix only in a Python environment", () => {
  const folders = process.env.PATH.split(path.delimiter);
  const PATH = folders.filter((folder) => !fs.existsSync(path.join(folder, "tapefix"))).join(path.delimiter);
  before(async () => (code = await Workbench.start({ PATH, python: true })));
  after(() => code?.stop());

  check("it says how to install tapefix, and starts it once that environment is selected", async () => {
    const page = await code.open({ "losses.py": LOSSES, "train.py": TRAIN, "click.py": "raise SystemExit(1)\n" });
    await page.locator(".notification-toast", { hasText: /tapefix was not found on PATH.*pip install/ }).waitFor();
    const python = execFileSync("python", ["-c", "import sys; print(sys.executable)"], { encoding: "utf8" }).trim();
    code.write(code.folder, { ".vscode/settings.json": JSON.stringify({ "python.defaultInterpreterPath": python }) });
    await quickFix();
    await page.keyboard.press("Control+s");
    await onDisk("losses.py", repaired(LOSSES));
  });
});
