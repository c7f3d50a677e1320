"""Fits the token estimate's weights to the corpus, and measures the weights in use.

Run from the checkout: PYTHONPATH=tests python tests/benchmarks/fit_tokens.py
"""

import statistics
import time

from playbind.deliver.tokens import WEIGHTS, count_features, estimate_tokens
from support.corpus import token_counts

# The corpus has too few of these to fit on. The first gives Cyrillic prose about 0.29 tokens a character.
FIXED = {"two_byte": 330, "four_byte": 2500}


def fit(samples):
    """Least squares on the relative error with no negative weight, by coordinate descent."""
    rows = [{name: n / count / 1000 for name, n in count_features(text).items()} for text, count in samples]
    weights = dict.fromkeys(WEIGHTS, 0.0) | FIXED
    products = {a: {b: sum(row[a] * row[b] for row in rows) for b in weights} for a in weights}
    sums = {name: sum(row[name] for row in rows) for name in weights}
    for _ in range(20_000):
        for name in weights:
            if name not in FIXED:
                others = sum(products[name][other] * weights[other] for other in weights if other != name)
                weights[name] = max(0.0, (sums[name] - others) / products[name][name])
    return {name: round(weight) for name, weight in weights.items()}


def errors(weights, samples):
    return [
        abs(sum(weights[name] * n for name, n in count_features(text).items()) / 1000 / count - 1)
        for text, count in samples
    ]


def report(label, found):
    close = sum(error <= 0.1 for error in found)
    spread = f"median error {statistics.median(found):.1%}, worst {max(found):.1%}"
    print(f"{label}: {close} of {len(found)} within 10% ({close / len(found):.1%}), {spread}")


def main():
    samples = token_counts()
    large = [(text, count) for text, count in samples if len(text.encode()) > 1024]
    print("fitted:", fit(large))
    report("in use, files over 1 KB", errors(WEIGHTS, large))
    report("in use, smaller files", errors(WEIGHTS, [s for s in samples if s[1] and s not in large]))
    even, odd = large[::2], large[1::2]
    report("fitted on one half, tried on the other", errors(fit(even), odd) + errors(fit(odd), even))
    started = time.process_time()
    for text, _ in samples:
        estimate_tokens(text)
    size = sum(len(text.encode()) for text, _ in samples)
    print(f"{size / 1e6 / (time.process_time() - started):.0f} MB/s")


if __name__ == "__main__":
    main()
