"""The manual's page, the reference and the examples. The other tests of the manual leave these out."""

import gzip
import inspect
import subprocess
import sys

import torch

import structmargin.torch
from examples import ocr_letters
from structmargin.torch import Chain
from tests.test_api import entry, listed
from tests.test_docs import ROOT, runnable


def test_the_code_of_the_page_runs():
    names = {}
    for _, code in runnable(ROOT / "docs/torch.md"):
        exec(code, names)
    assert set(structmargin.torch.__all__) <= names.keys()


def test_the_reference_lists_each_module_and_its_methods():
    for name in structmargin.torch.__all__:
        kind = getattr(structmargin.torch, name)
        methods = {each for each in vars(kind) if each[0] != "_" and inspect.isroutine(getattr(kind, each))}
        expected = {each: entry(each, getattr(kind, each)) for each in methods - {"extra_repr"}}
        found = {each: text for each, text in listed(f"torch.{name}").items() if "(" in text}
        assert found == expected | {name: entry(name, kind)}


def test_without_pytorch_the_import_says_what_to_install():
    code = "import sys; sys.modules['torch'] = None; import structmargin.torch"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 1 and "needs PyTorch: pip install torch" in done.stderr


def test_the_handwriting_example_learns(tmp_path):
    with gzip.open(tmp_path / "letters.gz", "wt") as file:
        for number, word in enumerate(["abc", "ca", "bbca", "ac"] * 2):
            for at, letter in enumerate(word):
                pixels = [int(pixel % 3 == "abc".index(letter)) for pixel in range(128)]
                print(0, letter, 0, number, at, number // 4, *pixels, "", sep="\t", file=file)
    torch.manual_seed(0)
    network, chain = ocr_letters.LetterNetwork(), Chain(26)
    ocr_letters.train(network, chain, *ocr_letters.read_words(tmp_path / "letters.gz", [1]), epochs=30)
    assert ocr_letters.accuracy(network, chain, *ocr_letters.read_words(tmp_path / "letters.gz", [0])) == 1
