"""Files and frames in, typed columns and features out."""
