"""Rewards cut into bands, so that Grover steps pay for the standard deviation and not the range.

A reward from 0 to 1 is the sum over bands [a, b] of (b − a) clip((X − a)/(b − a), 0, 1), and each
term is an oracle. Far bands seldom succeed or seldom fail, and there an error in the angle is a
small one in the mean. The construction is Heinrich's and Montanaro's (arXiv:1504.06987).

The guarantee rests on `interval` alone. `forecast` chooses the cuts and the shots' sizes, and only
the cost depends on it. "Bands" in docs/theory/estimation.md has the proof.
"""
