"""The noiseless mean, from the frequency of the fringes that noisy Grover shots show."""
