"""What library calls do to a gradient, and the TensorFlow forms of those that cut it."""

from tapefix.mapping.entry import Entry
from tapefix.mapping.operands import UNKNOWN, Declined, Effect, Operand, OperandKind, Translation
from tapefix.mapping.signature import Binding
from tapefix.mapping.table import Table, load_table
from tapefix.mapping.translation import translate

__all__ = [
    "UNKNOWN",
    "Binding",
    "Declined",
    "Effect",
    "Entry",
    "Operand",
    "OperandKind",
    "Table",
    "Translation",
    "load_table",
    "translate",
]
