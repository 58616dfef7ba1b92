"""A source has an integer dtype.

TensorFlow differentiates only by floating and complex tensors, and gives None for the rest.

```python
width = tf.Variable(3)
```

Use instead:

```python
width = tf.Variable(3.0)
```

There is no repair, since every computation on the source changes its dtype too.
"""

from __future__ import annotations

from collections.abc import Iterator

from tapefix.flow.values import TENSORS
from tapefix.verdicts import sources
from tapefix.verdicts.breaks import Harm
from tapefix.verdicts.diagnosis import Diagnosis, note
from tapefix.verdicts.judgement import Judgement


def check(judgement: Judgement) -> Iterator[Diagnosis]:
    """Sources that are known to hold integers."""
    query = judgement.query
    for source in sources.distinct(judgement):
        value, name = source.value.origin, sources.named(judgement, source)
        if (
            value.kind in TENSORS
            and value.dtype in ("int", "bool")
            and sources.feeds_target(judgement, value)
        ):
            advice = f"Make {name} from floats, or with `dtype=tf.float32`."
            diagnosis = Diagnosis(
                "integer-source",
                "error",
                f"{name} holds integers, which have no gradient",
                query.node,
                query.frame,
                judgement,
                Harm.LOST,
                advice,
                source=source,
            )
            diagnosis.notes.append(note(value.frame, value.node, f"{name} gets its dtype here"))
            yield diagnosis
