"""The scripts that make the shipped weights. See docs/networks.md."""
