"""How an event model is tuned and trained."""
