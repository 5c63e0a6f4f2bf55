"""Small sequence files that were once misread, each with its right outcome."""

import gzip
import json
import pickle
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from structmargin import (
    InputError,
    InputWarning,
    MulticlassSVM,
    SequenceSVM,
    TableFeatures,
    TaxonomySVM,
    Template,
    TextFeatures,
    load,
    read_spans,
)
from tests.cli.command_files import refusal, write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")

NAMES = "Ann B-PER\nLee I-PER\nsings O\n\nBob B-PER\nleft O\n"


def train(text, *options, name="data.txt"):
    outcome = run("train", "sequence", write(name, text) if text else name, "-o", "m", "-C", 10, "-q", *options)
    assert outcome.status == 0, outcome.err
    return outcome


def refused(text, *options, name="data.txt"):
    return refusal(run("train", "sequence", write(name, text), "-o", "m", *options))


def predict(text, *options, name="new.txt"):
    outcome = run("predict", "m", write(name, text) if text else name, *options)
    assert outcome.status == 0, outcome.err
    return outcome.out


def evaluate(name, *options):
    return run("evaluate", "m", name, "--json", *options).json


def spans(text, *options, name="new.txt"):
    found = map(json.loads, predict(text, *options, name=name).splitlines())
    return [(span["text"], span["label"]) for record in found for span in record["spans"]]


def words():
    return {name.removeprefix("word[0]=") for name in load("m").feature_names_ if name.startswith("word[0]=")}


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def entities(text, **options):
    documents = read_spans(write("spans.json", text), **options)
    return [(each.text[start:end], label) for each in documents for start, end, label in each.entities(each.tags)]


def test_raw_text_cut_unlike_the_training_data():
    assert "tokenizer: whitespace" in train("1 number\nN. side\nMain street\nSt., kind\n", "--spans", "tokens").err
    assert spans("1 N. Main St.,\n") == [("1", "number"), ("N.", "side"), ("Main", "street"), ("St.,", "kind")]
    assert "tokenizer: whitespace" in run("inspect", "m").out
    assert load("m").tokenize("1 N. Main St.,").offsets == [(0, 1), (2, 4), (5, 9), (10, 14)]
    assert len(spans("1 N. Main St.,\n", "--tokenizer", "words")) == 7
    SequenceSVM().fit([["1", "N.", "Main", "St.,"]], [list("abcd")]).save("m")
    assert len(spans("1 N. Main St.,\n")) == 4


def test_a_chosen_tokenizer_cuts_training_texts_and_later_ones():
    text = jsonl({"text": "id=a-1;user=bo", "label": [[3, 6, "ID"]]})
    train(text, "--tokenizer", "pattern:[^=;]+")
    assert words() == {"id", "a-1", "user", "bo"} and spans("id=a-1\n") == [("a-1", "ID")]
    assert load("m").tokenizer == load("m").tokenizer_.name == "pattern:[^=;]+"
    assert "must be auto, words" in refused(NAMES, "--tokenizer", "spaces")


def test_raw_addresses_score_as_their_tokens_do(data):
    def read(part):
        with gzip.open(data / "usaddress" / f"{part}.xml.gz") as file:
            return list(ElementTree.parse(file).getroot())

    def columns(addresses):
        return "".join("".join(f"{token.text.strip()}\t{token.tag}\n" for token in each) + "\n" for each in addresses)

    train(columns(read("train")), "-C", 0.1, "--spans", "tokens")
    test = read("test")
    on_tokens = evaluate(write("test.txt", columns(test)))["sequence_accuracy"]
    lines = predict(jsonl(*({"text": "".join(each.itertext())} for each in test))).splitlines()
    found = ([(span["text"], span["label"]) for span in json.loads(line)["spans"]] for line in lines)
    truths = ([(token.text.strip(), token.tag) for token in each] for each in test)
    right = [each == truth for each, truth in zip(found, truths, strict=True)]
    print(f"whole addresses: {on_tokens:.2%} from tokens, {sum(right) / len(test):.2%} from raw strings")
    assert on_tokens > 0.9 and abs(sum(right) / len(test) - on_tokens) <= 0.01


@pytest.mark.parametrize("options", [(), ("--format", "conll")])
def test_plain_text_taken_for_columns(options):
    train(NAMES, *options)
    assert spans("Ann Lee\n") == [("Ann Lee", "PER")]
    assert spans("Ann Lee\nBob left\n") == [("Ann Lee", "PER"), ("Bob", "PER")]
    assert predict("Ann O\n") == "Ann O B-PER\n\n"
    assert predict("Ann _\nLee _\n") == "Ann _ B-PER\nLee _ I-PER\n\n"
    assert predict("Ann\nLee\n") == "Ann B-PER\nLee I-PER\n\n"
    doubtful = write("new.txt", "Ann X\nLee Y\n\nBob X\n")
    assert "--format text or --format conll" in refusal(run("predict", "m", doubtful))
    assert predict(None, "--format", "conll").startswith("Ann X B-PER\n")


def test_a_layout_that_is_not_columns():
    text = "fly to rome\tO O B-city\nrain in oslo today\tO O B-city B-day\n"
    train(text)
    scores = evaluate("data.txt")
    assert (scores["n_examples"], scores["n_tokens"], scores["f1"]) == (2, 7, 1)
    assert predict(text).splitlines()[0] == "fly to rome\tO O B-city\tO O B-city"
    assert spans("fly to rome\n") == [("rome", "city")]
    train("text\ttags\tintent\n" + text.replace("\n", "\task\n"), name="a.tsv")
    assert load("m").classes_.tolist() == ["B-city", "B-day", "O"]
    assert "line 3: the line has 2 words but 1 tag" in refused(text + "to rome\tO\n")


def test_the_label_comes_first():
    assert "the label is column 1" in train("O\tplay\nB-SONG\train\n\nO\tfind\nB-SONG\tsun\n").err
    assert load("m").classes_.tolist() == ["B-SONG", "O"]
    assert predict("play\nrain\n") == "play O\nrain B-SONG\n\n"
    swapped = write("b.txt", "play\tO\nrain\tB-SONG\n")
    assert "--label and --columns" in refusal(run("evaluate", "m", swapped))
    assert evaluate(swapped, "--label", 2, "--columns", 1)["f1"] == 1
    parts_of_speech = "".join(f"{'NV'[n % 2]} word{n}\n" for n in range(60))
    assert "column 1 looks like labels, and the last like words. Say with --label" in refused(parts_of_speech)


def test_token_numbers_comments_with_tabs_and_two_tag_columns():
    text = "#\tsite\t[2020]\t\n1\tUni\tB-ORG\tO\n2\tUlm\tI-ORG\tB-LOC\n"
    assert "line 2: columns 3 and 4 hold chunk tags. Say with --label" in refused(text)
    said = train(text, "--label", 3).err
    assert "the input is 2; left out as token numbers: 1; left out as other tags: 4" in said
    assert words() == {"Uni", "Ulm"} and not any("column" in name for name in load("m").feature_names_)
    assert predict(text) == "#\tsite\t[2020]\n1\tUni\tB-ORG\tO\tB-ORG\n2\tUlm\tI-ORG\tB-LOC\tI-ORG\n\n"
    assert predict("1\tUni\n2\tUlm\n") == "1\tUni\tB-ORG\n2\tUlm\tI-ORG\n\n"
    assert predict("Uni\tO\nUlm\tO\n") == "Uni\tO\tB-ORG\nUlm\tO\tI-ORG\n\n"
    assert spans("Uni Ulm\n") == [("Uni Ulm", "ORG")]
    assert "Give --columns" in refused(text, "--label", 3, "--template", write("t", "U:%x[0,0]\n"))


def test_syntactic_chunks_ahead_of_entities_are_an_input():
    assert "the label is column 4; the input is 1, 2, 3" in train("EU NNP B-NP B-ORG\nsays VBZ B-VP O\n").err


def test_conllu_plus():
    text = "# global.columns = ID FORM NER MISC\n1-2\tdel\t_\t_\n1\tde\tO\t_\n2\tel\tB-X\tSpaceAfter=No\n"
    assert "the label is column 'NER'; the input is 'FORM'" in train(text).err
    assert words() == {"de", "el"} and evaluate("data.txt")["n_tokens"] == 2
    assert predict(text.replace("B-X", "_").replace("\tO\t", "\t_\t")) == text + "\n"
    assert evaluate(write("b.conllup", "# global.columns = NER FORM\nO\tde\nB-X\tel\n"))["f1"] == 1
    added = predict("# global.columns = ID FORM\n1-2\tdel\n1\tde\n2\tel\n")
    assert added == "# global.columns = ID FORM NER\n1-2\tdel\t_\n1\tde\tO\n2\tel\tB-X\n\n"


def test_a_header_names_the_columns_and_is_written_back():
    train("id tag word\n1 N dogs\n2 V bark\n")
    assert predict("word\ndogs\nbark\n") == "word prediction\ndogs N\nbark V\n\n"
    assert evaluate(write("b.txt", "Word Tag\ndogs N\nbark V\n"))["accuracy"] == 1


def test_m_tags():
    train("大 B-ORG\n学 M-ORG\n堂 E-ORG\n在 O\n京 S-LOC\n")
    assert load("m").constraints_ == "bioes" and evaluate("data.txt", "--strict")["n_correct"] == 2
    assert spans("大学堂在京\n") == [("大学堂", "ORG"), ("京", "LOC")]
    words = SequenceSVM().fit([list("大学堂在")], [list("BMES")])
    assert [span[1:3] for span in words.predict_spans([list("大学堂在")])[0]] == [(0, 3), (3, 4)]


def test_a_stray_label_among_chunk_tags():
    text = "Ann B-PER\nLee I-PER\nleft O\n\nYork B-LOC\nis 0\n"
    assert "data.txt, line 6: most labels are chunk tags, but not '0'" in refused(text)
    train(text, "--constraints", "none")
    with pytest.raises(InputError, match=r"sample 0, token 3: .*constraints='none'"):
        SequenceSVM().fit([list("abcd")], [["B-X", "I-X", "B-Y", "o"]])


def test_offsets_in_utf16_units():
    text = jsonl({"text": "🎉🎉🎉 we saw Rio on Monday", "label": [[14, 17, "LOC"]]})
    assert entities(text) == [("Rio", "LOC")]
    assert "offsets count utf-16" in train(text).err
    assert json.loads(predict(text))["spans"] == [{"start": 14, "end": 17, "label": "LOC", "text": "Rio"}]
    both = jsonl({"text": "🎉🎉🎉🎉 saw Rio and", "label": [[13, 16, "LOC"]]})
    assert "hold 'and' in code points, but 'Rio' in UTF-16 units" in refused(both) and "--offsets" in refused(both)
    assert evaluate(write("both.jsonl", both))["types"]["LOC"]["n_true"] == 1
    assert entities(both, offsets="utf-16") == [("Rio", "LOC")]
    assert entities(both, offsets="code-points") == [("and", "LOC")]
    train(both, "--offsets", "utf-16")
    assert spans(both) == [("Rio", "LOC")]
    assert entities(jsonl({"text": "Ça va à Rio", "label": [[10, 13, "LOC"]]})) == [("Rio", "LOC")]


def test_a_rejected_span():
    found = [{"start": 0, "end": 2, "label": "PER"}, {"start": 4, "end": 8, "label": "PER", "answer": "reject"}]
    with pytest.warns(InputWarning, match="1 rejected span"):
        assert entities(jsonl({"text": "Bo, Rome", "spans": found, "answer": "accept"})) == [("Bo", "PER")]


def test_label_studio():
    span = {"start": 8, "end": 12, "labels": ["LOC"]}
    done = {"result": [{"type": "labels", "value": span}, {"type": "choices", "value": {"choices": ["news"]}}]}
    skipped, other = {"result": [], "was_cancelled": True}, {"result": []}

    def export(*annotations):
        return json.dumps([{"id": 1, "data": {"body": "Bo left Rome"}, "annotations": annotations}])

    for key in ("label", "ner"):
        assert entities(json.dumps([{"text": "Bo left Rome", key: [span]}])) == [("Rome", "LOC")]
    assert (
        entities(export(skipped, done)) == entities(export(other, done | {"ground_truth": True})) == [("Rome", "LOC")]
    )
    assert "2 annotations that differ" in refused(export(done, other))
    with pytest.warns(InputWarning, match="1 text"):
        assert read_spans(write("a.json", export())) == []
    train(export(done))
    assert spans(export()) == [("Rome", "LOC")]


@pytest.mark.parametrize("span", [[0.0, 2.0, "PER"], ["0", "2", "PER"], {"start": "0", "end": 2.0, "label": "PER"}])
def test_offsets_as_floats_or_strings(span):
    assert entities(jsonl({"text": "Bo sat", "label": [span]})) == [("Bo", "PER")]


def test_integer_tags():
    text = jsonl({"tokens": ["Bo", "Li", "sat"], "ner_tags": [1, 2, 0]})
    train(text, "--forbidden", 0, 2)
    assert load("m").classes_.tolist() == [0, 1, 2]
    assert json.loads(predict(text))["prediction"] == [1, 2, 0]
    train(text, "--label-names", "O,B-PER,I-PER")
    found = json.loads(predict(text))
    assert (found["prediction"], found["prediction_ids"]) == (["B-PER", "I-PER", "O"], [1, 2, 0])
    assert evaluate("data.txt")["f1"] == 1 and "'B-PER'" in run("inspect", "m").out
    assert "the label 2 has no name" in refused(text, "--label-names", "O,B-PER")
    train("Bo 1\nsat 0\n", "--label-names", "O,B-PER")
    assert spans("Bo sat down\n") == [("Bo", "PER")]


@pytest.mark.parametrize("mask", [-100, None])
def test_a_masked_tag_is_no_class(mask):
    masked = jsonl({"tokens": ["Bo", "sat"], "ner_tags": [1, mask]})
    train(masked + jsonl({"tokens": ["Bo", "sat"], "ner_tags": [1, 0]}))
    assert load("m").classes_.tolist() == [0, 1]
    scores = evaluate(write("masked.jsonl", masked))
    assert (scores["n_tokens"], scores["accuracy"]) == (1, 1)
    assert run("report", "m", "masked.jsonl", "-o", "r.html").status == 0
    assert SequenceSVM().fit([["Bo", "sat", "."]], [[1, 0, mask]]).classes_.tolist() == [0, 1]


@pytest.mark.parametrize("kind", ["parquet", "arrow"])
def test_token_lists_in_parquet_and_arrow(kind):
    def save(name, tags, names):
        feature = {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "Sequence"}
        metadata = {"huggingface": json.dumps({"info": {"features": {"ner_tags": feature}}})}
        table = pa.table({"id": ["7"], "tokens": [["Bo", "Li", "sat"]], "ner_tags": [tags]}, metadata=metadata)
        with (pq.ParquetWriter if kind == "parquet" else pa.ipc.new_stream)(name, table.schema) as writer:
            writer.write_table(table)
        return name

    train(None, name=save("a", [1, 2, 0], ["O", "B-PER", "I-PER"]))
    assert load("m").classes_.tolist() == ["B-PER", "I-PER", "O"]
    assert evaluate(save("b", [0, 1, 2], ["B-PER", "I-PER", "O"]))["f1"] == 1
    assert evaluate(write("c.jsonl", jsonl({"tokens": ["Bo", "Li", "sat"], "ner_tags": [1, 2, 0]})))["f1"] == 1
    found = json.loads(predict(None, name="b"))
    assert (found["id"], found["prediction"], found["prediction_ids"]) == ("7", ["B-PER", "I-PER", "O"], [0, 1, 2])
    train(None, "--label-names", "O,B-X,I-X", name="a")
    assert load("m").classes_.tolist() == ["B-X", "I-X", "O"]


def test_cells_that_all_stand_in_quotes():
    train('"word"\t"tag"\n"Bo"\t"B-PER"\n""""\t"O"\n""\t""\n"sat"\t"O"\n')
    assert words() == {"Bo", '"', "sat"} and evaluate("data.txt")["n_examples"] == 2


def test_an_empty_token():
    text = "so\tO\n\tO\nBo\tB-PER\n"
    train(text)
    assert evaluate("data.txt")["n_tokens"] == 3
    assert predict(text) == "so\tO\tO\n\tO\tO\nBo\tB-PER\tB-PER\n\n"


def test_nested_parameters():
    X, y = [["Ann", "left"], ["to", "Ann"]] * 2, [["B", "O"], ["O", "B"]] * 2
    model = SequenceSVM(features=TextFeatures(gazetteers={"names": iter(["Ann"])})).fit(X, y)
    search = GridSearchCV(model, {"features__window": [0], "features__affixes": [1, 2]}, cv=2).fit(X, y)
    names = search.best_estimator_.feature_names_
    assert "in:names[0]=S" in names and not any("[1]" in name for name in names)
    assert model.get_params()["features__window"] == 2
    model.save("m")
    for fitted in (model, load("m"), pickle.loads(pickle.dumps(model))):
        before = fitted.max_marginals(X)[0].tolist()
        assert fitted.set_params(features__window=0).max_marginals(X)[0].tolist() == before
    templated = clone(SequenceSVM(features=Template("U:%x[0,0]"))).set_params(features__text="U:%x[1,0]")
    assert "U:_B+1" in templated.fit(X, y).feature_names_
    with pytest.raises(InputError, match="has no parameter 'widow'"):
        model.set_params(features__widow=1)
    for kind in (MulticlassSVM, TaxonomySVM, SequenceSVM):
        assert clone(kind(features=TableFeatures()).set_params(features__ngrams=2)).features.ngrams == 2
