"""Text cells to numbers, dates and categories, as people really write them."""
