"""The learning rate as a function of the share of the budget that is spent."""

import math

from tfretina.training.recipe import Recipe

_DECAYS = {
    "cosine": lambda progress: (1 + math.cos(math.pi * progress)) / 2,
    "polynomial": lambda progress: (1 - progress) ** 0.9,
    "exponential": lambda progress: 0.94 ** math.floor(60 * progress),  # once in each of 60 epochs
}


def learning_rate(recipe: Recipe, progress: float) -> float:
    warmth = min(1, 0.05 + progress / recipe.warmup) if recipe.warmup else 1
    return recipe.learning_rate * warmth * _DECAYS[recipe.schedule](progress)
