"""Which files a workspace lists, and what it remembers of them."""

import os
import subprocess

import pytest

from tapefix.config import Config
from tapefix.limits import FILE_BYTES
from tapefix.sources import Source, Unreadable, Workspace, project_root


def listed(folder, config=None, workspace=None):
    files = (workspace or Workspace()).files(folder, config or Config())
    return [path.relative_to(folder).as_posix() for path in files]


def empty(*names):
    return dict.fromkeys(names, "")


def test_python_files_and_notebooks_are_listed_in_order(write_files):
    root = write_files(
        empty("b.py", "a/z.ipynb", "a.py", "a-b/é.PY", "c.txt", "d.py/e.py", ".#b.py", "._b.py")
    )
    assert listed(root) == ["a/z.ipynb", "a-b/é.PY", "a.py", "b.py", "d.py/e.py"]
    assert list(Workspace().files(root, Config())) == sorted(Workspace().files(root, Config()))


def test_environments_are_known_by_their_contents_and_not_by_name(write_files):
    root = write_files(
        empty("tf2/pyvenv.cfg", "tf2/a.py", "mini/conda-meta/x", "mini/b.py", "env/cartpole.py")
    )
    write_files(empty("lib/site-packages/c.py", ".ipynb_checkpoints/d.ipynb"))
    assert listed(root) == ["env/cartpole.py"]


IGNORED = [
    "build/\n*.ipynb\n!keep.ipynb\n",
    "/a.py\r\nsub/deep\r\n",
    "*\n!*/\n!b.py\n",
    "sub/*\n!sub/b.py\n",
    "sub/\n!sub/b.py\n",
    "sub/**\n!sub/deep/\n",
    "**/deep/*.py\n# a.py\n\n[ab].py \n",
    "*.py\n!sub\n",
    "\\\n[\n!\na.py\n",
    "a.py/\n",
    "sub/**\n!sub/b.py\n",
    "[z-a]\nsub\n",
    "/*\n!/sub\n**/a.py\n",
]


@pytest.mark.parametrize("patterns", IGNORED)
def test_gitignore_leaves_out_what_git_does(write_files, patterns):
    names = ["a.py", "b.py", "n.ipynb", "keep.ipynb", "build/a.py", "sub/a.py", "sub/b.py", "sub/deep/a.py"]
    root = write_files({**empty(*names, "other/a.py", "other/c.py", "other/d.py"), ".gitignore": patterns})
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    write_files({"other/.gitignore": "c.py\n!a.py\n", ".git/info/exclude": "d.py\n"})
    git = subprocess.check_output(
        ["git", "ls-files", "-o", "--exclude-standard"], cwd=root, text=True
    ).split()
    wanted = {name for name in git if name.endswith((".py", ".ipynb"))}
    assert set(listed(root)) == wanted
    assert {name for name in names if not Workspace().excludes(root / name, root, Config())} == wanted & {
        *names
    }


def test_a_folder_inherits_ignores_but_is_searched_when_it_is_itself_ignored(write_files):
    root = write_files({".git/HEAD": "", ".gitignore": "old_*.py\nruns/\n"})
    write_files(empty("src/a.py", "src/old_a.py", "runs/1/b.py"))
    assert listed(root / "src") == ["a.py"]
    assert listed(root / "runs") == ["1/b.py"]


def test_exclude_is_relative_to_the_root(write_files):
    root = write_files(empty("src/a.py", "src/gen/b.py", "src/x/gen/c.py", "src/x/a_test.py"))
    config = Config(root=root, exclude=("src/gen", "*_test.py"))
    assert listed(root / "src", config) == ["a.py", "x/gen/c.py"]


def test_links_are_listed_once_and_loops_fail_clearly(write_files):
    root = write_files(empty("project/a.py", "elsewhere/b.py")) / "project"
    for name, target in [
        ("same.py", "a.py"),
        ("b.py", "../elsewhere/b.py"),
        ("up", ".."),
        ("loop.py", "loop.py"),
    ]:
        (root / name).symlink_to(target)
    (root / "gone.py").symlink_to("nothing")
    workspace = Workspace()
    assert listed(root, workspace=workspace) == ["a.py", "b.py", "gone.py", "loop.py"]
    assert workspace.data(root / "loop.py") == workspace.data(root / "gone.py") == b""
    assert {path.name: error.reason for path, error in workspace.failures.items()} == {
        "loop.py": "its symbolic links form a loop",
        "gone.py": "it is a symbolic link to a missing file",
    }


def test_a_pipe_and_a_huge_file_are_refused_without_reading(tmp_path):
    os.mkfifo(tmp_path / "pipe.py")
    with open(tmp_path / "huge.py", "wb") as file:
        file.truncate(FILE_BYTES + 1)
    for name, reason in [("pipe.py", "not a regular file"), ("huge.py", "limit of 256 MiB")]:
        with pytest.raises(Unreadable, match=reason):
            Workspace().source(tmp_path / name)


def test_a_folder_that_cannot_be_listed_is_a_failure(write_files):
    root = write_files(empty("a.py"))
    workspace = Workspace()
    assert listed(root / "a.py", workspace=workspace) == []
    assert workspace.failures[root / "a.py"].reason == "not a directory"


@pytest.mark.parametrize(
    "name, data",
    [
        ("a.py", "import é\nx".encode("utf-8-sig")),
        ("a.py", "import é\rx".encode()),
        ("a.ipynb", rb'{"cells": [{"cell_type": "code", "outputs": ["y"], "source": "import \u00e9\r\nx"}]}'),
    ],
)
def test_a_search_sees_the_same_code_however_it_was_saved(write_files, name, data):
    path = write_files({name: data}) / name
    assert Workspace().data(path) == "import é\nx".encode()


def test_overlays_stand_in_for_the_disk_and_leave_the_first_workspace_alone(write_files):
    root = write_files({"a.py": "a = 1\n", "b.py": "b = 1\n"})
    first = Workspace()
    kept = first.source(root / "b.py")
    unsaved = [Source.from_text(root / name, "a = 2\n") for name in ("a.py", "new/c.py", ".venv/d.py")]
    second = first.with_sources(unsaved)
    assert second.source(root / "b.py") is kept
    assert (second.data(root / "a.py"), first.data(root / "a.py")) == (b"a = 2\n", b"a = 1\n")
    assert listed(root, workspace=second) == ["a.py", "b.py", "new/c.py"]
    assert listed(root, workspace=first) == ["a.py", "b.py"]
    assert (
        second.is_dir(root / "new") and second.is_file(root / "new/c.py") and not first.is_dir(root / "new")
    )
    assert second.without([root / "a.py"]).source(root / "a.py").text == "a = 1\n"


def test_changes_on_disk_are_seen_only_when_asked_for(write_files):
    root = write_files({"a.py": "a = 1\n", "b.py": "b = 1\n"})
    os.utime(root, ns=(0, 0))
    workspace = Workspace()
    _, kept = (workspace.source(path) for path in workspace.files(root, Config()))
    assert workspace.changed_on_disk() == []
    write_files({"a.py": "a = 22\n", "c.py": ""})
    assert workspace.source(root / "a.py").text == "a = 1\n"
    assert workspace.changed_on_disk() == [root, root / "a.py"]
    fresh = workspace.without(workspace.changed_on_disk())
    assert fresh.source(root / "a.py").text == "a = 22\n"
    assert fresh.source(root / "b.py") is kept
    assert listed(root, workspace=fresh) == ["a.py", "b.py", "c.py"]


def test_the_root_is_the_nearest_folder_with_a_project_file(write_files):
    root = write_files(empty(".git", "a/b.py", "inner/pyproject.toml", "inner/c/d.py"))
    assert project_root(root / "a/b.py") == project_root(root) == root
    assert project_root(root / "inner/c/d.py") == root / "inner"
