"""Every bound on the probe, with its reason. It cannot import `tapefix.limits`, which has all the others."""

# The search for cuts

IDLE_OPERATIONS = 20_000
"""In a row outside the watched tapes, before the hooks come off, so that other work runs at full speed."""

STATEMENTS = 10_000
"""That are traced for each use of a tape. Beyond them, the report says that a term may be lost unseen."""

ITEMS = 48
"""From each end of a container, that are looked at in every statement. What is new lies at an end."""

NESTING = 4
"""Of those containers, which may hold themselves."""

SUSPECTS = 500
"""The last values to leave TensorFlow, which a None may be blamed on. Each keeps its graph alive."""

INNER_CUTS = 50
"""The last operations with no gradient, among which a `tf.cond` or a `tf.while_loop` finds its own."""

NAMED_ITEMS = 32
"""Of a list or a dict, that are searched for a tensor's name. A larger one holds data."""

QUOTED_CHARACTERS = 60
"""Of the code for a target or a source. A message would be hard to read with more."""

# The numbers of a run, which must take a fixed amount of memory

SERIES = 8
"""Of one call. Further lists of sources, as of a model for each fold, share one."""

HISTORY_COLUMNS = 128
"""As many as a plot can show. When they are full, neighbours are merged."""

RECENT_STEPS = 6
"""Whose norms are kept, to tell whether training diverged before an overflow."""

RING_STEPS = 64
"""That a graph keeps before it calls into Python. A run that is killed loses the norms of fewer."""

SAVING_SECONDS = 10.0
"""At least, between two savings of the history, in case the program is killed."""

STREAKS = 4
"""Of non-finite steps that get a snapshot, and one more as the steps double. A loss scale makes many."""

LONG_STREAK = 40
"""Steps, which is longer than any loss scale takes to back off. Such a streak gets a second snapshot."""

KEPT_SNAPSHOTS = 2
"""Of the first non-finite steps of a series, and as many of its last, from which it may not recover."""

OPERATIONS = 100_000
"""Behind one gradient, whose values a snapshot holds all at once. Beyond them only the norms are known."""

UNTRACKED_ELEMENTS = 4_000_000
"""That a journal keeps of values which the tape itself lets go, such as a frozen backbone's."""

BACKWARD_PASSES = 4
"""Of one snapshot, each with the NaN put right that the last one found, since one cause hides another."""

# The runs of `verify`

AWAITED_CALLS = 100
"""At one site, for a repair on a branch to have its turn."""

HELD_CALLS = 1_000
"""At one site that get zeros. A loop that waits for convergence must end some time."""

REPLAYS = 10
"""Of the tapes that one line opens before a call tells them apart. Each copies all the variables."""

COMPARED_VALUES = 10_000
"""Of a target, that are handed over and compared one by one. Of the rest, only the sum is."""

SHARES_OF_MEMORY = 4
"""A file that is opened for update may take up one of this many parts of what the sandbox has left."""
