"""ELMo's arithmetic written out a word at a time in float64, with none of the package's code."""

import numpy as np
from scipy.special import expit, logsumexp


def unit_rms(vector):
    return vector / np.sqrt(np.mean(vector**2) + 1e-5)


def word_vector(weights, spelling, own_row):
    letters = weights["characters"][spelling]
    responses = [letters[at : at + 5].ravel() @ weights["filters"] for at in range(12)]
    found = unit_rms((np.max(responses, axis=0) + weights["filter_bias"]).clip(0))
    for matrix, bias in zip(weights["highways"], weights["highway_bias"], strict=True):
        gate, changed = (found @ matrix + bias).reshape(2, -1)
        found = expit(gate) * changed.clip(0) + expit(-gate) * found
    return unit_rms(np.append(found, own_row) @ weights["merge"])


def run(weights, direction, words, is_edge):
    """For each word in turn, its layers above 0, and the context that predicts the next."""
    own = {name: it[direction] for name, it in weights.items() if len(it) == 2}
    layers, hidden, size = own["projection"].shape
    for word, edge in zip(words, is_edge, strict=True):
        if edge or word is words[0]:
            cells, outputs = np.zeros((layers, hidden)), np.zeros((layers, size))
        found, stream = [word], word / 2
        for k in range(layers):
            gates = found[k] @ own["input"][k] + outputs[k] @ own["recurrent"][k]
            forget, new, show = (gates + own["gate_bias"][k]).reshape(3, hidden)
            cells[k] = expit(forget) * cells[k] + expit(-forget) * np.tanh(new)
            outputs[k] = (expit(show) * cells[k]) @ own["projection"][k]
            stream = stream + outputs[k]
            found.append(unit_rms(stream))
        yield found, found[-1] * own["output_gain"] + own["output_bias"]


def sampled_losses(weights, rows, negative_rows, batch):
    """The loss that is trained on, and the estimate of the full softmax's."""
    inputs = zip(batch.spellings, rows * batch.uses_row[:, None], strict=True)
    words, losses = [word_vector(weights, *each) for each in inputs], []
    for direction in (0, 1):
        windows = zip(batch.tokens[direction].T, batch.continues[direction].T, strict=True)
        for tokens, continues in windows:
            steps = run(weights, direction, [words[t].copy() for t in tokens[:-1]], continues == 0)
            for (_, context), target in zip(steps, tokens[1:], strict=True):
                others = batch.negatives != batch.classes[target]
                wrong = np.exp(negative_rows @ context + batch.negative_offsets)[others].sum()
                right = np.exp(rows[target] @ context + batch.priors[target])
                corrected = right / np.exp(float(batch.log_chances[target]))
                losses.append([np.log1p(wrong / corrected), np.log1p(wrong / right)])
    return np.mean(losses, axis=0)


def read(state, tokens):
    """By direction, each token's layers, and the log probabilities of the tokens and last edge."""
    weights = {name: it.astype(float) for name, it in state.weights.items()}
    known, size = state.vocabulary.index, state.table.shape[1]
    layers, logs = [], []
    for direction, ordered in enumerate((tokens, tokens[::-1])):
        read = [None, *ordered]
        own_rows = [state.table[known[t]] if t in known else np.zeros(size) for t in read]
        pairs = zip(state.alphabet.spell(read), own_rows, strict=True)
        words = [word_vector(weights, *pair) for pair in pairs]
        found, contexts = zip(*run(weights, direction, words, [0] * len(read)), strict=True)
        logits = np.array(contexts) @ state.table.T + state.priors
        classes = [known.get(token, len(known)) for token in ordered] + [len(known) + 1]
        layers.append(np.array(found[1:])[:: -1 if direction else 1])
        logs.append(logits[np.arange(len(read)), classes] - logsumexp(logits, axis=1))
    return np.concatenate(layers, -1), logs
