"""Find the craquelure: probability, mask, centre lines and junctions."""
