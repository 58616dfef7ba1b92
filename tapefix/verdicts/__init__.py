"""From a graph to judgements: where each gradient is lost, and whether that was meant."""
