"""One module for each kind of step: its settings, how it runs, its image, its files and its part of the report."""
