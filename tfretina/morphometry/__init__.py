"""Vessel measurements from masks."""
