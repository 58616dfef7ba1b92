import pytest
from rewriting import NOWHERE, File

USE = "z = np.abs(x)\n"


def repaired(text, path=NOWHERE / "main.py", **options):
    file = File(text, path)
    return file.after(file.replace("np.abs(x)", "tf.abs({a})", a="x"), **options)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("import tensorflow as tf\n" + USE, "tf"),
        ("import tensorflow\n" + USE, "tensorflow"),
        ("import tensorflow.keras\n" + USE, "tensorflow"),
        ("import tensorflow as T\n" + USE, "T"),
        ("import tensorflow.compat.v2 as tf\n" + USE, "tf"),
        ("from tensorflow.compat import v2\n" + USE, "v2"),
        ("import tensorflow, tensorflow as tf\ndef f(tf):\n  " + USE, "tensorflow"),
        ("def f():\n  import tensorflow as tf\n  " + USE, "tf"),
        ("def f():\n  " + USE + "import tensorflow as tf\n", "tf"),
        ("try:\n  import tensorflow as tf\nexcept ImportError:\n  tf = None\n" + USE, "tf"),
        ("if main:\n  import tensorflow as tf\n  " + USE, "tf"),
        ("import tensorflow as tf\nclass A:\n  tf = 1\n  def f(self):\n    " + USE, "tf"),
        ("import tensorflow as tf\ndef f(tf=np.abs(x)): pass\n", "tf"),
        ("import tensorflow as tf\nz = [tf for tf in np.abs(x)]\n", "tf"),
        ("import tensorflow as tf\ndef g(tf):\n  def f():\n    global tf\n    " + USE, "tf"),
        ("with tf.GradientTape():\n  " + USE, "tf"),
        ("from common import *\ntf.f()\n" + USE, "tf"),
    ],
)
def test_the_name_that_the_file_has_is_used(text, name):
    assert repaired(text) == text.replace("np.abs", f"{name}.abs")


@pytest.mark.parametrize(
    ("text", "statement"),
    [
        ("import tensorflow as tf\ndef f(tf):\n  " + USE, "import tensorflow"),
        ("import tensorflow as tf\ndef f():\n  " + USE + "  tf = 1\n", "import tensorflow"),
        ("import tensorflow as tf\nz = [np.abs(x) for tf in y]\n", "import tensorflow"),
        ("import tensorflow as tf\nz = lambda tf: np.abs(x)\n", "import tensorflow"),
        ("import tensorflow as tf\ndef f():\n  [tf := 1 for _ in y]\n  " + USE, "import tensorflow"),
        ("import tensorflow as tf\ndef f():\n  global tf\n  tf = 1\n" + USE, "import tensorflow"),
        ("import tensorflow.compat.v1 as tf\n" + USE, "import tensorflow"),
        ("import torchvision.transforms as tf\n" + USE, "import tensorflow"),
        ("def f(tf, tensorflow):\n  " + USE, "import tensorflow as tf_"),
        ("def g():\n  import tensorflow as tf\n" + USE, "import tensorflow as tf"),
        ("if TYPE_CHECKING:\n  import tensorflow as tf\ndef f():\n  " + USE, "import tensorflow as tf"),
        (USE + "import tensorflow as tf\n", "import tensorflow as tf"),
        ("def f():\n  " + USE + "f()\nimport tensorflow as tf\n", "import tensorflow as tf"),
    ],
)
def test_an_import_is_added_under_a_free_name(text, statement):
    after = repaired(text)
    assert after.split("\n").count(statement) == text.split("\n").count(statement) + 1
    assert after.index(statement + "\n") < after.index(f"{statement.split()[-1]}.abs(x)")


@pytest.mark.parametrize(
    "head",
    [
        "import os\n\nimport numpy as np\n+import tensorflow as tf\nimport yaml\n\nimport mine\n",
        "import numpy as np\n+import tensorflow as tf\nfrom scipy import special\n",
        "+import tensorflow as tf\nfrom numpy import dot\n",
        "import os\nfrom math import pi\n+\n+import tensorflow as tf\n\nimport mine\n",
        "from __future__ import annotations\n+import tensorflow as tf\nfrom numpy import dot\n",
        "+import tensorflow as tf\n+\nfrom . import mine\n",
        '#!/usr/bin/env python\n"""Doc."""\n\n+import tensorflow as tf\n+\n',
        "# -*- coding: utf-8 -*-\n+import tensorflow as tf\n+\n",
        "import numpy as np\nos.environ['TF_LOG'] = '3'\n+import tensorflow as tf\nfrom keras import K\n",
    ],
)
def test_where_an_import_goes(head):
    before = "".join(line for line in head.splitlines(True) if line[0] != "+")
    assert repaired(before + USE + "np.f()\n") == head.replace("+", "") + "z = tf.abs(x)\nnp.f()\n"


def test_numpy_is_imported_too():
    file = File("import tensorflow as tf\nz = x\n")
    after = file.after(file.wrap("x", "np.asarray({it})"))
    assert after == "import numpy as np\nimport tensorflow as tf\nz = np.asarray(x)\n"


def test_an_import_that_the_repair_left_unused_is_dropped():
    assert repaired("import numpy as np\n" + USE) == "import tensorflow as tf\nz = tf.abs(x)\n"
    after = repaired("import os, numpy as np  # why\n\nimport tensorflow as tf\n" + USE)
    assert after == "import os  # why\n\nimport tensorflow as tf\nz = tf.abs(x)\n"
    file = File("from numpy import (\n  dot,  # one\n  exp,\n  sin,\n)\nz = dot(x) + sin(x)\n")
    after = file.after(file.replace("dot(x)", "y"))
    assert after == "# one\nfrom numpy import (\n  exp,\n  sin,\n)\nz = y + sin(x)\n"


@pytest.mark.parametrize(
    "rest",
    [
        "y = np.pi\n",
        "__all__ = ['np']\n",
        "y: 'np.ndarray'\n",
        "'''\n>>> np.pi\n'''\n",
        "y = f'{np.pi}'\n",
        "del np\n",
    ],
)
def test_an_import_that_is_still_needed_stays(rest):
    assert repaired("import numpy as np\n" + USE + rest).startswith("import numpy as np\n")


def test_an_import_that_others_may_need_stays():
    text = "import numpy as np\n" + USE
    assert "import numpy" in repaired(text, NOWHERE / "__init__.py")
    assert "import numpy" in repaired(text, is_exported=lambda name: name == "np")
    assert "import numpy" in repaired([text])[0]
    assert "import numpy" in repaired(text.replace(" np\n", " np  # noqa: F401\n"))
