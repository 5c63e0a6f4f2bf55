import numpy as np

from examples.embeddings import compare, read_conllu


def test_vectors_carry_over_to_unseen_words(tmp_path):
    def sentences(*words):
        lines = (f"# a comment\n1\t{word}\t_\t{'UPPER' if word.istitle() else 'LOWER'}\t_\n\n" for word in words)
        (path := tmp_path / "a.conllu").write_text("".join(lines))
        return read_conllu(str(path))

    def encode(words):
        return np.array([[9.0 if word in ("Aa", "Bb", "xx") else -9.0] for word in words])

    train, (words, _) = sentences("Aa", "Bb", "cc", "dd"), sentences("xx", "Yy")
    scores = compare(train, (words, [["UPPER"], ["LOWER"]]), encode, C=1)
    assert scores == {"text features": 0, "embeddings": 1, "both": 1}
