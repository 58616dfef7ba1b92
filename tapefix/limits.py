"""Every bound on the analysis, with its reason.

A *budget* stops work that could have found a cut, so running out of one gives `analysis-limit`. A
*widening* only forgets detail, such as the order of a list: no value and no edge is lost by it.
Neither is ever the ground for a finding or for a safe repair.
"""

# The input. What is larger is refused, with a message

FILE_BYTES = 256 * 2**20
"""Of one file on disk, which is read whole. It leaves room for a notebook's pictures."""

CODE_CHARACTERS = 8 * 2**20
"""Of Python in one file or notebook. Parsing may take a thousand times as many bytes of memory."""

SYNTAX_DEPTH = 1000
"""Levels of one syntax tree, which the interpreter descends by recursion."""

MAPPING_BYTES = 2_000_000
"""Of a team's mapping file: far more than the shipped tables, so that a larger one is the wrong file."""

CONDITION_CHARACTERS = 500
"""Of one expression in a mapping file, which keeps it shallow enough to compile by recursion."""

# A running notebook

KEPT_WORDS = 0.6
"""The share of its words that an edited cell keeps. An input that shares fewer is another cell."""

# Budgets of the interpreter

STATEMENTS = 400_000
"""For one entry point. A script that builds its model from any of fifty blocks takes three quarters."""

CALL_DEPTH = 150
"""Each of the program's calls takes some thirty of Python's own frames, which `PYTHON_FRAMES` must hold."""

PYTHON_FRAMES = 20_000
"""Python's recursion limit during a check: enough for `CALL_DEPTH`, and for the deepest syntax tree."""

# Widenings of the interpreter

NESTING = 5
"""Of containers, which may hold themselves. Deeper than this, all that one holds is taken together."""

SEPARATE_OPTIONS = 6
"""Of a value that may be an object. Beyond that, its data of one kind and its like containers are joined."""

RECURSIVE_CALLS = 3
"""Of one function inside itself, and one less outside a tape. By then a cut that is fed back shows."""

VISITS = 12
"""Of one call with one kind of arguments, under one tape. After that its last result stands in."""

STATEMENTS_TO_REVISIT = 400
"""A call that has taken more than this over its visits is followed twice, and not `VISITS` times."""

CALLERS_FOR_CONTEXT = 2
"""How far up a function's callers are tried, only to learn its arguments. Beyond that they are unknown.

It does not bound the search for the code that a tape runs: whoever hands down a function or a model is
followed up to the top.
"""

UNROLLED_TURNS = 12
"""A loop over more known items than this runs on their join."""

ORDERED_ITEMS = 64
"""A list that grows past this keeps its items and forgets their order."""

TURNS = 3
"""Of a loop that feeds its results back. A cut of that state shows in the second, its harm in the third."""

FED_BACK = 2
"""Turns of a library's own loop, such as `tf.scan` or an `RNN`: the second gets the first one's result."""

DESCRIBED_ITEMS = 8
"""Of a longer list, the mapping is told each kind of item once."""

NESTED_LOOPS = 3
"""A loop inside more than this many turns once, as each level multiplies the work."""

STEPS_BACK = 5
"""From a value of unknown kind to an array that it may come from. Its method is else not followed."""

FOLDED_TEXT = 200
"""Characters of a string that is put together from constants. A longer one names no code, so is unknown."""

OWNERS = 4
"""Of an unknown callee, as in `a.b.c.d(x)`, whose weights the call is taken to use."""

# The driver

REPAIR_ROUNDS = 6
"""Of repairing and checking again in one `--write`. What is then left is reported as any finding is."""

WHOLE_VALUES = 2_000_000
"""Of the graph that a repair needs, which then takes 2 GB. The findings of a larger one have no repair."""

# Shortcuts, which change no answer

UNABRIDGED_VALUES = 10_000
"""Past this size a graph keeps only what the verdicts need. If it has a finding it is made again, whole."""

FILES_TRACED_BY_NAME = 100
"""That use the given files, and whose own users by name are searched for. Beyond, all tapes are examined."""

UNSHARED_VALUES = 20_000
"""Once a check has made this many, which takes half a second, the other files are worth forking for."""

WORKERS = 8
"""Processes side by side. Each parses for itself what its files need, so more would gain little."""

# Widenings of the verdicts, which keep judging linear in the graph

FOLLOWED_EVALUATIONS = 16
"""Of one piece of code that is a break. Later ones take the verdict of the last that was followed."""

MERGING_BREAKS = 32
"""That flow into one value. A further one takes the verdict of the last that went the same way."""

EARLY_VALUES = 2000
"""Of a target's ancestors that are older than its tape and its sources. They have no break, only context."""

NEARBY_VALUES = 120
"""That are searched around one break for an idiom. An idiom is a few steps, written together."""

SHIFTED_STEPS = 200
"""Through which a maximum that is taken off is followed until it cancels. A softmax takes five."""

NESTED_SUMS = 3
"""Of `+` and `-` inside each other, which are taken apart to find `x - detached(x)`."""

UPDATE_STEPS = 20
"""Back from a source to the variable that its name held before, as in `w = w - rate * g`."""

SUSPECT_CALLS = 8
"""That were not followed, and that get a remark. Each costs a walk of the graph."""

# Thresholds by which the numbers of a run are judged. `runtime/probe/limits.py` bounds what it records

NOISE = 1e-5
"""A norm, or a share of one, that trains nothing. Rounding in float32 alone can leave this much."""

GRADUAL_SHARE = 1e-3
"""An operation that passes on more of the gradient is only one of many in which it vanishes."""

DIVERGENT_GROWTH = 1000
"""Of the norm over the last steps, which makes an overflow a divergence and not one operation's fault."""

LEAST_LOSS_SCALE = 128
"""A smaller factor on the target is taken for a weight, which excuses no overflow."""

BACKING_OFF_STEPS = 40
"""That a loss scale may take to come down. It halves at each, so that is enough for any."""

LOSS_TOLERANCE = 5e-4
"""Between the losses in `verify`, as a repair may compute in float32 what NumPy did in float64."""

SLOPE_TOLERANCE = 0.02
"""Between a gradient and its finite difference, which curvature and rounding both spoil."""

MEASURED_TURNS = 4
"""Of a loop that differentiates one tape again and again. `verify` replays the block for each."""

SANDBOX_PLACES, PLACE_CHARACTERS = 64, 256
"""Of the program's arguments that the sandbox is told of as paths, since a command line has a limit."""

# Bounds on a message, which keep it short

LISTED = 3
"""Sources, outputs or penalties that one finding names."""

FURTHER_CUTS = 4
"""That follow from a finding's cut, and get a note. The repair covers all."""

# Bounds of a repair. Where one is hit there is no repair, or a form that assumes less

RETYPING_ROUNDS = 8
"""In which the types along a path must settle."""

INDEX_STEPS = 8
"""Back from an index to a counter, to prove that it is not negative."""

RANGE_STEPS = 10
"""Back from a value, to bound its elements. Beyond them it may be anything, so its step gets a guard."""

RANGED_OPERANDS = 16
"""Of one step whose range is worked out, as each is followed back in turn. With more it may be anything."""

VALUES_AROUND_POINT = 60
"""That are searched around a singular point for a mask or an infinity, which are written next to it."""

VALUES_TO_DIVISION = 200
"""That may be made between a step and the division that shows it is never 0. Otherwise it gets a guard."""

RETYPED_ITEMS = 16
"""Of a longer list, a form is told each kind of item once, and not the length."""

SLICED_SHAPES = 3
"""Slices of slices of a shape that are followed to a use which needs a tuple, as in `x.shape[1:][:-1]`."""

OPERATIONS_AROUND_FORMULA = 200
"""Before and after a run's first NaN, that are searched for the formula which has a stable form."""

# Sizes that float32 bears. Beyond them, a step that NumPy computed in float64 is repaired in float64

LARGEST_OFFSET = 300
"""That is added to a value. float32 then still resolves 3e-5, which is below `LOSS_TOLERANCE`."""

SMALLEST_FACTOR, LARGEST_FACTOR = 1e-6, 1e4
"""That scale a value. Several of them in a row stay within float32's range."""

LARGEST_GAIN = 50
"""By which a rounding error may be multiplied and not be seen."""

SMALLEST_NUMBER = 1e-30
"""Of a constant. float32 ends at 1e-38."""

NEAR_ONE = 1e-4
"""A constant that is this close to 1 is a bound, whose distance from 1 float32 would spoil."""

HIGHEST_MILD_POWER = 4
"""A power multiplies the relative error by its exponent."""

# Bounds that change only the layout of a repair

LONGEST_INLINE = 110
"""Characters of a form that is written in place. A longer one becomes a named function."""

FORMATTED_BRACKETS = 150
"""In a statement that is formatted. Black's time grows with their square: 900 take it 8 seconds."""

STYLE_LINES = 600
"""At a file's start that show whether it is formatted with Black, which reads a few thousand a second."""
