"""Published algorithms, as their authors give them: the best-arm paper's, and the baselines.

Each calls `arms.measure` itself, and resumes by its seed.
"""
