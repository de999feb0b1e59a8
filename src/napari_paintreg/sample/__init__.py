"""A simulated panel painting with known truth: the demo and the tests use it."""
