"""Libraries that read the command line and then run a script's main function."""

from __future__ import annotations

from tapefix.graph.objects import Call
from tapefix.graph.values import Value
from tapefix.interpreter import functions, names
from tapefix.interpreter.hooks import handles
from tapefix.interpreter.machine import Machine


def _launch(m: Machine, main: Value | None, call: Call) -> Value | None:
    return functions.call_bare(m, main, call.node) if main and functions.underlying(main) else None


@handles("absl.app.run", "fire.Fire", "typer.run")
def _run(m: Machine, call: Call) -> Value | None:
    return _launch(m, call.value(0, "main", "component", "function"), call)


@handles("tensorflow.app.run")
def _run_main(m: Machine, call: Call) -> Value | None:
    """TensorFlow's own launcher runs the global `main` unless it is given another."""
    return _launch(
        m, call.value(0, "main") or names.global_name(m, m.frame.scope.top, "main", call.node), call
    )
