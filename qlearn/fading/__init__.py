"""Sequential inference on a device whose noise fades the signal with depth.

`hypotheses` says what is assumed. `fringes` and `readout` hold the evidence from deep and from
blank shots, `design` chooses the next shots, and `model` joins them into evidence about the chance
of success in one plain run. docs/noise.md has the argument.
"""
