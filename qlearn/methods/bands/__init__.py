"""Rewards cut into bands, so that Grover steps pay for the standard deviation and not the range.

A reward from 0 to 1 is the sum over bands [a, b] of (b − a) clip((X − a)/(b − a), 0, 1), and each
term is an oracle. Far bands seldom succeed or seldom fail, and there an error in the angle is a
small one in the mean. This is Remark 3 of the best-arm paper, after Montanaro (2015).

The guarantee rests on `interval` alone. `forecast` chooses the cuts and the shots' sizes, and only
the cost depends on it. "Bands" in docs/theory/estimation.md has the proof.
"""
