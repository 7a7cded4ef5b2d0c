"""What is left for those who have yet to import from `w2rate.tables`."""

from ..tables.memory import is_table, rows_in_memory

__all__ = ["is_table", "rows_in_memory"]
