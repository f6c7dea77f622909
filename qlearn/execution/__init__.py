"""The executor, with what it needs to pack, price, limit and journal the jobs of a run."""
