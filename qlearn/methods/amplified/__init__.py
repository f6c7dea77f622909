"""Anytime-valid inference from Grover-amplified shots on a device without noise.

A shot of depth n succeeds with probability sin²(nθ). For each arm and each θ, `e_process` keeps the
likelihood ratio M(θ) = Π q(x)/p(x|θ) of a forecast q against θ. It is a test martingale at the true
θ, so by Ville's inequality it ever reaches 1/δ with probability δ at most (Ramdas, Grünwald, Vovk
and Shafer, arXiv:2210.01948). docs/theory/sequential.md has the proof.

The guarantee rests on `e_process` and `stopping` alone. `allocation` and `depths` choose the next
shots, and only the cost depends on them. An arm's *deficit* is the log e-value, in nats, that it
still lacks.
"""
