"""The window that `paintreg` opens, around the panels."""
