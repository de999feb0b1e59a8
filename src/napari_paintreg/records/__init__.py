"""Records of results, the tables and drawings that go with them, and the check that an output harms nothing."""
