"""A source has an integer dtype.

TensorFlow differentiates only by floating and complex tensors, and gives None for the rest.

```python
width = tf.Variable(3)
with tf.GradientTape() as tape:
    area = width * width
slope = tape.gradient(area, width)
```

Use instead:

```python
width = tf.Variable(3.0)
with tf.GradientTape() as tape:
    area = width * width
slope = tape.gradient(area, width)
```

There is no repair, since every computation on the source changes its dtype too.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.graph.values import TENSORS
from tapefix.verdicts import sources
from tapefix.verdicts.diagnosis import Diagnosis, at_source, note_on
from tapefix.verdicts.judgement import Judgement


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Sources that are known to hold integers."""
    for source in sources.distinct(judgement):
        value, name = source.value.origin, sources.named(judgement, source)
        whole = value.kind in TENSORS and value.dtype in ("int", "bool")
        if whole and sources.feeds_target(judgement, value):
            message = (
                f"{name} holds {'integers' if value.dtype == 'int' else 'booleans'}, which have no gradient"
            )
            advice = f"Make {name} from floats, or with `dtype=tf.float32`."
            diagnosis = at_source(judgement, source, "integer-source", message, help=advice)
            diagnosis.notes.append(note_on(value, f"{name} gets its dtype here"))
            yield diagnosis
