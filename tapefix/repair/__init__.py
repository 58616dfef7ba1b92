"""From findings to plans: which values become tensors, and what must change around them."""
