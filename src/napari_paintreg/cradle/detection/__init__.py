"""Find the members of a cradle, and tell them from painted forms (section 2.1.1 of the paper)."""
