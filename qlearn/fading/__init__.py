"""Sequential inference on a device whose noise fades the signal with depth.

`hypotheses` says what is assumed, and `forecasts` bets against it. `fringes` and `readout` hold the
evidence from deep and from blank shots, and `design` chooses the next shots. `branch` joins them
for one arm, and `model` decides which arms go deep. docs/noise.md has the argument.
"""
