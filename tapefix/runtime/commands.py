"""The flags of `tapefix run` and `tapefix verify`."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from tapefix.batch import by_project, require
from tapefix.config import Config
from tapefix.findings import TapefixError
from tapefix.report import FORMATS
from tapefix.report.terminal import refuse_code
from tapefix.runtime.launch import Program
from tapefix.settings import settings_in

# Everything after the script's name belongs to the script.
_SETTINGS = {
    "help_option_names": ["-h", "--help"],
    "max_content_width": 100,
    "allow_interspersed_args": False,
}


def _program_options(command: Callable[..., int]) -> Callable[..., int]:
    for option in (
        click.option(
            "--color", type=click.Choice(["auto", "always", "never"]), default="auto", help="When to colour."
        ),
        click.option("--python", metavar="PATH", help="The interpreter or virtual environment to run it in."),
        click.option("-m", "is_module", is_flag=True, help="SCRIPT is a module, as for `python -m`."),
        click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[ARG ...]"),
        click.argument("script"),
    ):
        command = option(command)
    return command


def _prepare(options: dict[str, Any], *settings: str) -> tuple[Program, Config]:
    """Takes out of `options` what names the program, and the flags that are settings."""
    program = Program(*(options.pop(name) for name in ("script", "arguments", "is_module", "python")))
    program.check()
    flags = settings_in({name: options.pop(name) for name in ("unsafe_fixes", *settings)})
    [(_, config)] = by_project([program.anchor], None, flags)
    return program, config


@click.command(context_settings=_SETTINGS)
@_program_options
@click.option(
    "--calls",
    type=click.IntRange(min=1),
    default=3,
    show_default=True,
    metavar="N",
    help="How many uses of each tape to search for cuts. All are measured.",
)
@click.option("--diff", is_flag=True, help="Afterwards, print the repairs as a patch.")
@click.option("--write", is_flag=True, help="Afterwards, make the repairs.")
@click.option("--unsafe-fixes/--no-unsafe-fixes", default=None, help="Include repairs that rest on a guess.")
@click.option("-v", "--verbose", is_flag=True, help="Print a table of each layer's gradient.")
@click.option("--stop", is_flag=True, help="End the program once its tapes have been watched.")
@click.option("--select", multiple=True, metavar="RULE,...", help="Report only these rules.")
@click.option("--ignore", multiple=True, metavar="RULE,...", help="Do not report these rules.")
@click.option(
    "--output-format", type=click.Choice([*FORMATS, "html"]), default="text", help="The form of the report."
)
@click.option("-o", "--output-file", metavar="FILE", help="Write the report to a file, not to stderr.")
def run_command(diff: bool, write: bool, **options: Any) -> int:
    """Run a program unchanged, and explain each gradient that is None, NaN or zero.

    Options go before SCRIPT; whatever follows it is passed to the program.

    Exit status: 2 for wrong use or if the program could not be observed; else the program's own if it
    failed; else 1 if findings remain, and 0 if none do.
    """
    from tapefix.runtime.running import run

    if diff and write:
        raise TapefixError("give --diff or --write, not both")
    refuse_code(options["output_file"])
    program, config = _prepare(options, "select", "ignore")
    return run(program, config, action="write" if write else "diff" if diff else "report", **options)


@click.command(context_settings=_SETTINGS)
@_program_options
@click.option("--unsafe-fixes/--no-unsafe-fixes", default=None, help="Include repairs that rest on a guess.")
@click.option(
    "--path",
    "paths",
    multiple=True,
    metavar="PATH",
    help="Take repairs from here too, not only from SCRIPT and the project's files that it imports.",
)
@click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="The seed of both runs."
)
@click.option("--show-output", is_flag=True, help="Show what the program prints.")
@click.option(
    "--no-sandbox",
    "sandbox",
    flag_value=False,
    default=True,
    help="Let the program change your files. For a throwaway container that allows no sandbox.",
)
def verify_command(paths: tuple[str, ...], **options: Any) -> int:
    """Prove the pending repairs by running the program without and with them.

    This EXECUTES THE PROGRAM TWICE, each time in a sandbox that keeps what it writes in memory, so that no
    file is changed or left. The network stays open. Each run stops once every repair has been measured.

    For each tape it compares the loss and the number of None gradients, and checks the repaired gradient
    against finite differences where it can.

    Exit status: 0 if every repair is confirmed, 1 if one is rejected or was not measured, 2 for wrong use or
    where there can be no sandbox, 130 if interrupted.
    """
    from tapefix.runtime.verifying import verify

    program, config = _prepare(options)
    for path in paths:
        require(Path(path), path)
    return verify(program, config, [Path(os.path.abspath(path)) for path in paths], **options)
