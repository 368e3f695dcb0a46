"""Scores of vessel maps against labels."""
