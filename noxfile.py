"""Runs the mapping's and the probe's tests on the oldest TensorFlow, the last with Keras 2, and the newest.

nox                                 # all three
nox -s "tensorflow(2.10)"           # one
nox -- tests/runtime -k verify      # other arguments for pytest
"""

import nox

nox.needs_version = ">=2024.4.15"
# All but the last of these can fetch a Python that the machine lacks.
nox.options.default_venv_backend = "micromamba|uv|virtualenv"
nox.options.error_on_missing_interpreters = True

RELEASES = [
    nox.param("3.10", ["tensorflow==2.10.*", "numpy<2"], id="2.10"),
    nox.param("3.11", ["tensorflow==2.15.*"], id="2.15"),
    # TensorFlow 2.22 allows NumPy 2.6, and cannot be imported beside it.
    nox.param("3.12", ["tensorflow", "numpy<2.6"], id="newest"),
]
# The `test` extra asks for a newer TensorFlow than 2.10, and for much that these tests do not use.
TOOLS = [
    "hypothesis",
    "matplotlib",
    "pandas",
    "pytest",
    "pytest-asyncio",
    "pytest-cov",
    "pytest-xdist",
    "scikit-learn",
    "scipy",
]


@nox.session
@nox.parametrize("python,release", RELEASES)
def tensorflow(session: nox.Session, release: list[str]) -> None:
    session.install("-e", ".", *release, *TOOLS)
    session.run("python", "-m", "pytest", *(session.posargs or ["tests/mapping", "tests/runtime"]))
