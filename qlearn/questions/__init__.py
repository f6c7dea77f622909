"""The questions that can be put to arms: for each, its public call, its settings and its result."""
