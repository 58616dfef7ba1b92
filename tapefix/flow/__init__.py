"""Abstract interpretation: from the syntax of a project to a graph of values and tapes."""
