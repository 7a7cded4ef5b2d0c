"""Tables, in files and in memory. DuckDB reads them, and is imported only when one is read."""
