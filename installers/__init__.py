"""What builds the installers. See docs/install.md."""
