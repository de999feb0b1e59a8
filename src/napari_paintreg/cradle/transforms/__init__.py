"""The redundant transforms of section 2.2 of the paper, on square float32 blocks."""
