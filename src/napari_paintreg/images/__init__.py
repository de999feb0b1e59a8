"""Reading and writing images at full depth, by windows and pyramids."""
