"""Running a trained model on LiteRT, without TensorFlow."""
