"""The user's table resolved into a recipe, and made ready for fitting."""
