"""What errors cost, and the decisions that cost least."""
