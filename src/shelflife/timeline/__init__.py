"""Order, ties, durations and the splitters built on them."""
