"""Labelled photos, from TFDS, a folder or the generator."""
