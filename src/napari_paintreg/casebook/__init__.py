"""What users keep: records, tables of points, and exported results."""
