"""File formats. Each turns a file into named columns of raw cells, and knows the row of every cell."""
