"""From texts to vectors: words, their forms and their weights, and how those are learned."""
