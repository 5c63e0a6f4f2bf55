import random

import pytest

from structmargin import InputError, ModelFileError
from structmargin.io.tokenizers import NAMES, Tokenizer, choose_tokenizer, count_tokens


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("whitespace", " 1 N.\tMain St.,", "1 N. Main St.,"),
        ("words", "1 N. Main St., 東京", "1 N . Main St . , 東 京"),
        (r"pattern:\d+|[a-z]*", "ab12 c!", "ab 12 c"),
        ("treebank", "The firm didn't sell, analysts said.", "The firm did n't sell , analysts said ."),
        ("treebank", "Mr. J. Li can't pay $1,200.50 (5%)...", "Mr. J. Li ca n't pay $ 1,200.50 ( 5 % ) ..."),
        ("treebank", "AT&T's U.S.-based unit--its own.", "AT&T 's U.S.-based unit -- its own ."),
        ("treebank", "We cannot. O'Neil’s dogs' bowls?", "We can not . O'Neil ’s dogs ' bowls ?"),
        ("treebank", "At 9:30 a.m., see https://a.org/b?c=1.", "At 9:30 a.m. , see https://a.org/b?c=1 ."),
        ("treebank", "`` It 's -LRB- not -RRB- , is n't it ? ''", "`` It 's -LRB- not -RRB- , is n't it ? ''"),
    ],
)
def test_tokens(name, text, expected):
    assert Tokenizer(name)(text).words == expected.split()


@pytest.mark.parametrize("name", NAMES)
def test_tokens_cover_the_text_at_their_offsets(name):
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices("ab nt's.,-1(\"é\u0301東🎉", k=20))
        words, offsets = Tokenizer(name)(text)
        assert words == [text[start:end] for start, end in offsets]
        assert "".join(words) == text.replace(" ", "")


@pytest.mark.parametrize(
    ("tokens", "name"),
    [
        ("1 N. Main St., Chicago, IL", "whitespace"),
        ("He did n't pay 1,200 , Mr. Li said .", "treebank"),
        ("He didn ' t pay 1 , 200 .", "words"),
        ("no marks at all", "words"),
        ("東 京 。", "words"),
        ("東京 大学 。", "whitespace"),
    ],
)
def test_the_default_reproduces_the_training_tokens(tokens, name):
    assert choose_tokenizer(count_tokens(tokens.split())) == Tokenizer(name)


def test_escapes_follow_the_training_tokens():
    tokenizer = choose_tokenizer(count_tokens(["``", "It", "'s", "-LRB-", "so", "-RRB-", "''"]))
    words, offsets = tokenizer('"It’s (so)"')
    assert words == ["``", "It", "'s", "-LRB-", "so", "-RRB-", "''"] and offsets[3] == (6, 7)
    assert Tokenizer.from_state(tokenizer.to_state()) == tokenizer


@pytest.mark.parametrize("name", ["whitespce", "pattern:(", "pattern:", None])
def test_a_wrong_name_is_refused(name):
    with pytest.raises(InputError, match="tokenizer"):
        Tokenizer(name)


def test_a_damaged_state_is_refused():
    with pytest.raises(ModelFileError):
        Tokenizer.from_state({"name": "words"})
