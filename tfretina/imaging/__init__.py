"""Photos, labels, the field of view and the working frame. NumPy and OpenCV only."""
