"""Recipes, patch sampling and the fit."""
