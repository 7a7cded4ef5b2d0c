"""Terms of two to four words. It works on arrays of word numbers, in which negatives part runs.

- What is a phrase: a run that is taken at least `2 * max(min_count, 3)` times, and whose every cut
  in two has a normalised PMI of 0.5 or more. So "bank of england" is one, and "in new york" is not.
- Common words: one of those that make up half of the text may stand at an edge only with 0.7, or if
  the phrase holds half the uses of that word or of the rest. That keeps "new jersey", and leaves
  out "has been".
- Marks and numbers: `-`, `&`, `'` and `·` may stand inside, and no other mark. A phrase needs a
  letter. Integer tokens never join.
- Phrases that overlap: those are taken whose scores, each times its length less a half, add up to
  the most.
- A word seen mostly inside phrases: keeps its vector: enough of their uses stay apart that it is
  trained alone on half of its own, or on about 1,000. Its count includes them all.
- Limits on the vocabulary: count phrases as words.
- More text: whatever grows the vocabulary also learns that text's phrases. Earlier ones stay.
- `embed`: reads a phrase as one token. Only the bag of the default `"blend"` has its words, so that
  "oil prices" matches "oil", and the phrase too if its cosine with them is under 0.3, as for "hat
  trick".
- `embed_tokens`: gives a row for each token of `tokenize(string)`. In a token list, a phrase's
  words each get its row.

Counts are exact, and do not depend on `workers`. The tables take at most 360 MB, and a corpus that
does not fit is passed over several times. Of each length, the commonest million runs are
considered. The forward mode takes no phrases.
"""
