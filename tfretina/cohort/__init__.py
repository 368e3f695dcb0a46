"""Many photos at once: finding, segmenting, resuming, tabulating."""
