"""SIFT, MFD and SuperPoint behind one interface, matching, and the accuracy experiment."""
