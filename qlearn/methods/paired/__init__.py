"""Races on plain runs that compare arms only within a job, and size their jobs by the price.

`race` has the loop, `stopping` the stopping rule, and `sizing` the size of a job. They serve two
models of a shot: `counts` for successes, and `values` for observables and other rewards.
"""
