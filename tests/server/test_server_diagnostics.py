from pathlib import Path
from urllib.parse import unquote, urlparse

import pytest
from lsprotocol import types
from pytest_lsp import client_capabilities
from server_programs import CUT, LOSSES, PARTIAL, REPAIRED, TRAIN

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_cut_in_an_opened_helper_has_the_way_from_the_tape_and_its_manual_page(editor):
    train, losses = editor.write({"train.py": TRAIN, "losses.py": LOSSES})
    editor.open(losses)
    (found,) = await editor.diagnostics(losses)
    assert (found.code, found.source, found.severity) == (
        "numpy-call",
        "tapefix",
        types.DiagnosticSeverity.Error,
    )
    assert editor.covered(losses, found.range) == CUT
    assert "np.linalg.norm" in found.message
    places = [each.location for each in found.related_information]
    in_train = [editor.covered(train, place.range) for place in places if place.uri == train]
    assert "tape.gradient(loss, model.trainable_variables)" in in_train
    assert "distance(y, model(x))" in in_train
    link = urlparse(found.code_description.href)
    assert link.fragment == "numpy-call"
    assert "numpy-call" in Path(unquote(link.path)).read_text(encoding="utf-8")


async def test_editing_the_tape_updates_its_closed_helper(editor):
    train, losses = editor.write({"train.py": TRAIN, "losses.py": LOSSES})
    editor.open(train)
    await editor.expect(losses, "numpy-call")
    editor.replace(train, "distance(y, model(x))", "tf.norm(y - model(x))")
    await editor.expect(losses)
    editor.replace(train, "tf.norm(y - model(x))", "distance(y, model(x))")
    await editor.expect(losses, "numpy-call")
    editor.close(train)
    await editor.expect(losses)


async def test_editing_a_helper_updates_the_file_with_the_tape(editor):
    program = TRAIN.replace("distance(y, model(x))", "np.sum(distance(y, model(x)))")
    train, losses = editor.write({"train.py": "import numpy as np\n" + program, "losses.py": LOSSES})
    editor.open(train)
    editor.open(losses)
    await editor.expect(losses, "numpy-call")
    await editor.expect(train)
    editor.replace(losses, CUT, "tf.abs(y - p)")
    await editor.expect(train, "numpy-call")
    await editor.expect(losses)


async def test_closing_without_saving_goes_back_to_the_disk(editor):
    train, losses = editor.write({"train.py": TRAIN, "losses.py": LOSSES})
    editor.open(train)
    editor.open(losses, REPAIRED)
    assert await editor.diagnostics(losses) == []
    editor.close(losses)
    await editor.expect(losses, "numpy-call")


async def test_a_change_on_disk_that_the_editor_reports(editor):
    (registration,) = editor.registrations
    assert "**/*.py" in [watcher["globPattern"] for watcher in registration.register_options["watchers"]]
    train, losses = editor.write({"train.py": TRAIN, "losses.py": REPAIRED})
    editor.open(train)
    assert await editor.diagnostics(train) == []
    editor.write({"losses.py": LOSSES})
    event = types.FileEvent(losses, types.FileChangeType.Changed)
    editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
    # The answer to a keystroke comes long before the server would look at the disk by itself.
    editor.replace(train, "step", "stride")
    await editor.diagnostics(train)
    await editor.actions(train)
    assert len(editor.published[losses].diagnostics) == 1


async def test_files_that_come_and_go_unreported(editor):
    (losses,) = editor.write({"losses.py": LOSSES})
    editor.open(losses)
    assert await editor.diagnostics(losses) == []
    editor.write({"train.py": TRAIN})
    await editor.expect(losses, "numpy-call")
    (editor.folder / "train.py").unlink()
    await editor.expect(losses)


async def test_a_half_typed_line_moves_the_findings_and_adds_none(editor):
    train, losses = editor.write({"train.py": TRAIN, "losses.py": LOSSES})
    editor.open(train)
    editor.open(losses)
    await editor.expect(losses, "numpy-call")
    editor.replace(losses, "ORIGIN", "def other(\n\nORIGIN")
    assert await editor.marked(losses) == [CUT]
    editor.replace(train, "    return", "    if (\n    return")
    assert await editor.diagnostics(train) == []
    assert await editor.marked(losses) == [CUT]
    editor.replace(losses, CUT, "tf.norm(y -")
    assert await editor.marked(losses) == []


async def test_typing_a_file_letter_by_letter_never_shows_anything_but_its_cut(editor):
    (uri,) = editor.write({"typed.py": ""})
    editor.open(uri)
    seen = set()
    for length in range(1, len(PARTIAL) + 1):
        editor.replace(uri, editor.texts[uri], PARTIAL[:length])
        seen.update(await editor.marked(uri))
    assert seen == {"np.linalg.norm(z)"}


@pytest.mark.parametrize(
    "text",
    ["def f(:\n" + PARTIAL, "\0" + PARTIAL, PARTIAL + "(" * 5000, "x = \ud83c\n" + PARTIAL, ""],
    ids=range(5),
)
async def test_a_file_that_is_broken_from_the_start_is_quiet(editor, text):
    uri = (editor.folder / "new.py").as_uri()
    editor.open(uri, text)
    assert await editor.diagnostics(uri) == []


@pytest.mark.parametrize("name", ["untitled:Untitled-1", "script", "never/saved.py", "shown_as_script.ipynb"])
async def test_buffers_that_are_no_python_file_on_disk(editor, name):
    uri = name if ":" in name else (editor.folder / name).as_uri()
    editor.open(uri, PARTIAL)
    (found,) = await editor.diagnostics(uri)
    assert (found.code, found.severity) == ("partial-gradient", types.DiagnosticSeverity.Warning)


async def test_the_settings_are_those_of_the_command_line(editor):
    settings = '[tool.tapefix]\nexclude = ["old"]\n'
    files = {
        "a.py": PARTIAL,
        "old/b.py": PARTIAL,
        "lib/site-packages/c.py": PARTIAL,
        "pyproject.toml": settings,
    }
    checked, excluded, installed, _ = editor.write(files)
    for uri in (checked, excluded, installed):
        editor.open(uri)
    assert await editor.diagnostics(installed) == await editor.diagnostics(excluded) == []
    await editor.expect(checked, "partial-gradient")
    editor.write({"pyproject.toml": '[tool.tapefix]\nignore = ["partial-gradient"]\n'})
    await editor.expect(checked)


async def test_a_mistake_in_the_settings_is_told_once_and_spares_other_projects(editor, tmp_path):
    other, _ = editor.write({"a.py": PARTIAL, "pyproject.toml": ""}, tmp_path / "other")
    uri, _ = editor.write({"a.py": PARTIAL, "pyproject.toml": "[tool.tapefix]\nignor = []\n"})
    editor.open(uri)
    editor.open(other)
    await editor.expect(other, "partial-gradient")
    editor.replace(uri, "step", "stride")
    assert await editor.diagnostics(uri) == await editor.actions(uri, "np.linalg") == []
    (told,) = editor.client.messages
    assert "unknown key `ignor`; did you mean `ignore`?" in told.message
    editor.client.messages.clear()
    editor.write({"pyproject.toml": ""})
    await editor.expect(uri, "partial-gradient")


async def test_the_editors_folder_is_the_root_of_files_in_no_project(start_editor):
    editor = await start_editor(client_capabilities("neovim"), options={"debounce": "soon"})
    _, losses = editor.write({"train.py": TRAIN, "losses.py": LOSSES})
    editor.open(losses)
    assert await editor.marked(losses) == [CUT]
    assert [told.message for told in editor.client.messages] == [
        "tapefix: `debounce` must be a number of milliseconds, not 'soon'"
    ]
