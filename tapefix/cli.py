"""The command line: its flags and commands, and the one place where errors become an exit status."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from tapefix import __version__
from tapefix.findings import TapefixError
from tapefix.invocation import FAILURE, Action, Invocation, execute
from tapefix.report import FORMATS
from tapefix.report.terminal import emit, refuse_code, say
from tapefix.settings import known_rule, settings_in

_INTERRUPTED = 130
_RUNS_A_PROGRAM = ("run", "verify")
_COMMANDS = (*_RUNS_A_PROGRAM, "rule", "server")
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
_EPILOG = """\b
Other commands:
  tapefix run SCRIPT [ARG ...]     Run a program and explain its failed gradients.
  tapefix verify SCRIPT [ARG ...]  Run it without and with the repairs, and compare.
  tapefix rule [NAME]              List the rules, or show one's manual page.
  tapefix server                   Start the language server.

Exit status: 0 nothing is left to report, 1 findings remain, 2 wrong use or a failure.
"""


@click.command(epilog=_EPILOG, context_settings=_SETTINGS)
@click.argument("paths", nargs=-1, metavar="[PATH ...]")
@click.option("--diff", is_flag=True, help="Print the repairs as a patch, and change nothing.")
@click.option("--write", is_flag=True, help="Repair the files in place.")
@click.option("-i", "--interactive", is_flag=True, help="With --write, show each repair and ask what to do.")
@click.option("--unsafe-fixes/--no-unsafe-fixes", default=None, help="Include repairs that rest on a guess.")
@click.option(
    "--strict/--no-strict", default=None, help="Also report cuts that look meant, and needless code."
)
@click.option("-v", "--verbose/--no-verbose", default=None, help="Say why each NumPy call was left alone.")
@click.option(
    "--loss", "losses", multiple=True, metavar="FILE:NAME", help="Treat a function as differentiated."
)
@click.option("--select", multiple=True, metavar="RULE,...", help="Report only these rules.")
@click.option("--ignore", multiple=True, metavar="RULE,...", help="Do not report these rules.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Skip what matches, as in .gitignore.")
@click.option("--force-exclude", is_flag=True, help="Skip excluded files even when they are named.")
@click.option(
    "--source-root", "source_roots", multiple=True, metavar="DIR", help="Look for imports here too."
)
@click.option("--mapping", "mappings", multiple=True, metavar="FILE", help="Load more mapping entries.")
@click.option("--output-format", type=click.Choice(FORMATS), default="text", help="The form of the report.")
@click.option("-o", "--output-file", metavar="FILE", help="Write the report to a file.")
@click.option("--statistics", is_flag=True, help="Count the findings of each rule, and do not list them.")
@click.option("--exit-zero", is_flag=True, help="Exit with 0 even if findings remain.")
@click.option("--stdin-filename", metavar="FILE", help="The file that standard input stands for.")
@click.option(
    "--color", type=click.Choice(["auto", "always", "never"]), default="auto", help="When to colour."
)
@click.version_option(__version__, "-V", "--version", message="tapefix %(version)s")
def check_command(paths: tuple[str, ...], diff: bool, write: bool, interactive: bool, **options: Any) -> int:
    """Find and repair the line that cuts a TensorFlow gradient.

    Checks the Python files and notebooks in each PATH: the current folder by default, and `-` for
    standard input. Your code is read, never run.
    """
    paths = paths or (("-",) if options["stdin_filename"] else (".",))
    if diff and write:
        raise TapefixError("--diff and --write cannot be used together")
    if interactive and not write:
        raise TapefixError("--interactive needs --write")
    if interactive and "-" in paths:
        raise TapefixError("--interactive reads your answers from standard input, so the path cannot be `-`")
    if options["statistics"] and options["output_format"] in ("sarif", "github"):
        raise TapefixError(f"--statistics has no {options['output_format']} form; use text or json")
    if "-" in paths and len(paths) > 1:
        raise TapefixError("`-` reads standard input, and cannot be used with other paths")
    if options["stdin_filename"] and "-" not in paths:
        raise TapefixError("--stdin-filename names standard input, so the path must be `-`")
    refuse_code(options["output_file"])
    _refuse_misspelt_command(paths[0])

    output = {name: options.pop(name) for name in ("output_format", "output_file", "color", "statistics")}
    reading = {name: options.pop(name) for name in ("stdin_filename", "force_exclude", "exit_zero")}
    action = Action.DIFF if diff else Action.ASK if interactive else Action.WRITE if write else Action.REPORT
    return execute(Invocation(paths, action, settings_in(options), **output, **reading))


def _refuse_misspelt_command(word: str) -> None:
    if not word.isalpha() or os.path.lexists(word):
        return
    import difflib

    if word in ("check", "fix"):
        raise TapefixError(f"there is no `{word}` command; run `tapefix PATH{' --write' * (word == 'fix')}`")
    for nearest in difflib.get_close_matches(word, _COMMANDS, n=1, cutoff=0.8):
        raise TapefixError(f"{word}: no such file, folder or command; did you mean `tapefix {nearest}`?")


@click.command(context_settings=_SETTINGS)
@click.argument("name", required=False)
def rule_command(name: str | None) -> None:
    """Show the manual page of the rule NAME, or list the rules."""
    from tapefix.report.manual import rule_list
    from tapefix.rules import page

    emit(rule_list() if name is None else page(known_rule(name)).rstrip() + "\n", sys.stdout)


@click.command(context_settings=_SETTINGS)
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Many editors add it unasked.
@click.option("--clientProcessId", "client_process", type=int, metavar="PID", help="Exit when it has ended.")
def server_command(client_process: int | None) -> int:
    """Serve the Language Server Protocol on standard input and output."""
    from tapefix.server import serve

    return serve(client_process)


class _Commands(click.Group):
    """The commands by name. With no name, the arguments are those of the check."""

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _RUNS_A_PROGRAM:
            from tapefix.runtime.commands import run_command, verify_command

            return run_command if cmd_name == "run" else verify_command
        return super().get_command(ctx, cmd_name)

    def make_context(
        self, info_name: str | None, args: list[str], parent: click.Context | None = None, **extra: Any
    ) -> click.Context:
        if args and args[0] in _COMMANDS:
            return super().make_context(info_name, args, parent, **extra)
        return check_command.make_context(info_name, args, parent, **extra)

    def invoke(self, ctx: click.Context) -> Any:
        return super().invoke(ctx) if ctx.command is self else ctx.command.invoke(ctx)


_tapefix = _Commands(commands={"rule": rule_command, "server": server_command})


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command line and exit."""
    if sys.platform == "win32":
        import colorama

        colorama.just_fix_windows_console()
        sys.argv[1:] = _with_patterns_attached(sys.argv[1:])
    sys.exit(_status(arguments))


def _with_patterns_attached(arguments: list[str]) -> list[str]:
    """`--exclude=*.py` for `--exclude *.py`, since on Windows click expands each argument as a wildcard."""
    rest = iter(arguments)
    checks = not arguments or arguments[0] not in _COMMANDS
    return [f"{each}={next(rest, '')}" if checks and each == "--exclude" else each for each in rest]


def _status(arguments: Sequence[str] | None) -> int:
    first = next(iter(sys.argv[1:] if arguments is None else arguments), "")
    program = f"tapefix {first}" if first in _COMMANDS else "tapefix"
    try:
        # A program gets its arguments as it would from `python`.
        expand = first not in _RUNS_A_PROGRAM
        return int(
            _tapefix.main(arguments, "tapefix", standalone_mode=False, windows_expand_args=expand) or 0
        )
    except click.UsageError as error:
        say("error", f"{' '.join(error.format_message().split())} See `{program} --help`.")
    except (click.ClickException, TapefixError) as error:
        say("error", str(error))
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except MemoryError:
        say("error", "tapefix ran out of memory; check fewer paths at once, or exclude the largest files")
    except Exception as error:
        if os.environ.get("TAPEFIX_DEBUG"):
            sys.excepthook(type(error), error, error.__traceback__)
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        advice = "Please report it, with the traceback that TAPEFIX_DEBUG=1 shows."
        say("error", f"tapefix {__version__} failed through a bug of its own ({cause}). {advice}")
    return FAILURE
