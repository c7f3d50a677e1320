import pytest
from hypothesis import given
from hypothesis import strategies as st

from playbind.deliver.tokens import estimate_tokens
from support.corpus import needs_corpus, token_counts


def test_only_empty_text_is_free():
    assert [estimate_tokens(text) for text in ("", " ", "a", "\n", "\ud800")] == [0, 1, 1, 1, 1]


def test_a_short_sentence_costs_about_a_token_a_word():
    assert 7 <= estimate_tokens("Run the tests before you commit.\n") <= 9


def test_cyrillic_prose_is_in_the_measured_range():
    text = "Перед кожним комітом запусти всі тести, а потім уважно прочитай свої зміни. " * 20
    assert 0.24 <= estimate_tokens(text) / len(text) <= 0.34


@given(st.text(), st.text())
def test_more_text_never_costs_less(text, more):
    assert estimate_tokens(text + more) >= estimate_tokens(text)


@needs_corpus
@pytest.mark.parametrize(("large", "share"), [(True, 0.97), (False, 0.85)])
def test_close_to_true_counts(large, share):
    samples = [(text, count) for text, count in token_counts() if (len(text.encode()) > 1024) == large]
    close = sum(abs(estimate_tokens(text) - count) <= count / 10 for text, count in samples)
    assert close / len(samples) >= share
