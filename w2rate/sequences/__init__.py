"""mode="forward": many two-state chains, scanned over the whole history."""
