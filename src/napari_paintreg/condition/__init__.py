"""The condition map: marks on the paint, how they are made, and what they measure."""
