import re

import pytest

from bayescrime.prediction.wording import LANGUAGES, Words, catalogue


@pytest.mark.parametrize(
    ("value", "english", "spanish"),
    [
        (12345.6, "12,300", "12\u00a0300"),
        (0.000123456, "0.000123", "0,000123"),
        (-1.5, "−1.5", "−1,5"),
        (99.96, "100", "100"),
        (0, "0", "0"),
    ],
)
def test_numbers(value, english, spanish):
    assert (Words("en").number(value), Words("es").number(value)) == (english, spanish)


@pytest.mark.parametrize(
    ("probability", "word", "number"),
    [
        (1, "almost surely", "over 99%"),
        (0.897, "almost surely", "90%"),
        (0.894, "probably", "89%"),
        (0.5, "possibly", "50%"),
        (0.1, "probably not", "10%"),
        (0.001, "almost surely not", "under 1%"),
    ],
)
def test_a_likelihood_word_agrees_with_the_number_beside_it(probability, word, number):
    assert (Words().likelihood(probability), Words().chance(probability)) == (word, number)


@pytest.mark.parametrize("package", ["bayescrime.prediction", "bayescrime.reports"])
def test_every_phrase_has_the_same_blanks_in_every_language(package):
    for key, phrase in catalogue(package).items():
        assert set(phrase) == set(LANGUAGES), key
        assert len({frozenset(re.findall(r"\{\w+\}", str(text))) for text in phrase.values()}) == 1, key
