"""Photos, labels, the field of view and the working frame. No model and no TensorFlow."""
