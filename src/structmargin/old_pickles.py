"""Opens the pickles of release 0.1.0, which name that release's modules and hold its private attributes.

An import hook supplies the modules that are gone. In them a public name is today's class or function, and a private
class is a plain record of attributes. A model's records are turned into the state of a model file of format 1, which
is then migrated and restored as a file is. So nothing here depends on today's private classes.

`import structmargin` imports this module, so it imports NumPy and the rest of the package only when they are needed.
"""

import sys
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from .errors import ExampleError, InputError, LimitError

State = dict[str, Any]
_PICKLING = "structmargin.base.pickling"

# The former modules, with the names that are now in `structmargin` or, for `metrics.*`, in `structmargin.metrics`.
_PUBLIC = {
    "estimators.loading": "load",
    "estimators.public": "AlignmentSVM GrammarSVM HomologySVM MulticlassSVM SequenceSVM StructuralSVM TaxonomySVM",
    "features.table": "TableFeatures",
    "features.text": "TextFeatures",
    "formats.matrices": "read_matrix write_matrix",
    "formats.pairs": "read_alignments",
    "formats.spans": "Document Entity read_spans",
    "formats.templates": "Template",
    "formats.treebank": "read_treebank",
    "metrics.alignments": "q_score",
    "metrics.brackets": "BracketScores EvalbParameters bracket_f1 bracket_scores",
    "metrics.chunks": "chunk_f1 chunk_report",
    "metrics.hierarchy": "TaxonomyScores taxonomy_scores tree_loss",
    "metrics.labels": "LabelReport Scores confusions token_report",
    "report.tagging": "Tagging",
    "structures.alignment.aligner": "Aligner",
    "structures.alignment.alignment": "Alignment",
    "structures.alignment.alphabet": "Profile",
    "structures.alignment.matrix": "SubstitutionMatrix",
    "structures.trees": "Tree",
    "tasks.sequence_confidence": "Span Token",
    "tasks.sequence_explain": "Explanation",
    "tasks.structure_check": "check_structure",
    "tasks.user_structure": "Structure",
}
# The former private classes that pickles hold.
_PRIVATE = {
    "features.patterns": "Pattern",
    "features.residues": "Context _Filters",
    "features.sequences": "SequenceEncoder _Form",
    "features.spans": "SpanFeatures",
    "features.strings": "Strings",
    "features.table_encoders": "Category Number Text",
    "features.text": "Gazetteer",
    "features.token_tables": "TokenTables",
    "features.vocabulary": "Positions Vocabulary",
    "scoring.kernels": "Kernel Points",
    "scoring.rows": "SparseRows",
    "scoring.scorers": "KernelScorer LinearScorer Weights",
    "structures.alignment.alphabet": "Alphabet",
    "structures.alignment.arrays": "Scores",
    "structures.alignment.counts": "Layout",
    "structures.cky": "Tables",
    "structures.grammar": "Grammar RuleCounts",
    "structures.sparse_cky": "Index",
    "structures.taxonomy": "AttributeMap Costs Taxonomy",
    "structures.taxonomy_labels": "Hierarchy",
    "tasks.alignment": "AlignmentTask",
    "tasks.grammar": "GrammarTask",
    "tasks.homology": "HomologyTask",
    "tasks.labels": "Labels",
    "tasks.multiclass": "MulticlassTask",
    "tasks.rows": "RowEncoder",
    "tasks.sequence": "SequenceTask",
    "tasks.sequence_confidence": "Calibration SpanMargins",
    "tasks.sequence_rules": "Rules",
    "tasks.sequence_weights": "ChainWeights",
    "tasks.structural": "StructuralTask",
    "tasks.taxonomy": "TaxonomyTask",
}
_NAMED_TUPLES = {"AttributeMap", "Costs", "Index", "Layout", "Scores", "Tables", "_Filters"}  # all can be rebuilt
_NOW_PACKAGES = ("alignment", "grammar", "homology", "multiclass", "sequence", "taxonomy")  # under `tasks`


class _Record:
    """An instance of a former private class: its attributes, and the `arguments` that it was to be called with."""

    def __init__(self, *arguments: object) -> None:
        self.arguments = arguments


class _TupleRecord(tuple[object, ...]):
    def __new__(cls, *items: object) -> "_TupleRecord":
        return super().__new__(cls, items)


def _model(old: State) -> object:
    task, name = old["task"], old["name"]
    state = {"task": name, "params": task.params, "fitted": _FITTED[name](task)}
    return import_module(_PICKLING).model_from_pickle(1, state | {key: old[key] for key in ("results", "reading")})


def _warm_state(old: State) -> object:
    return import_module(_PICKLING).warm_state_from_pickle(old)


def _converting(base: type, convert: Callable[[State], object]) -> type:
    """A class whose instances turn into `convert(attributes)`, an instance of `base`, as they are unpickled.

    They change in place, since the unpickler has already handed out references to them.
    """

    def set_state(self: object, attributes: State) -> None:
        current = convert(attributes)
        vars(self).update(vars(current))
        object.__setattr__(self, "__class__", type(current))

    kind: Any = type(base.__name__, (base,), {"__setstate__": set_state})
    kind.__abstractmethods__ = frozenset()
    return kind


# What makes the stand-in for each of the other former classes.
_REPLACED: dict[str, dict[str, Callable[[], object]]] = {
    "solvers.checkpoint": {
        "WarmState": lambda: _converting(import_module("structmargin.engine.solvers.checkpoint").WarmState, _warm_state)
    },
    "structures.alignment.batch": {"_TooLarge": lambda: lambda *arguments: LimitError(str(ExampleError(*arguments)))},
    "structures.chain_fronts": {"FrontsTooLarge": lambda: ExampleError},
    "tasks.model": {"Model": lambda: _converting(import_module("structmargin.base.model").Model, _model)},
    "tasks.user_structure": {"Fault": lambda: InputError},
}


# The functions below give the state that release 0.1.0 wrote to a model file. Their arguments are records.


def split_parameter(kind: str, attributes: State) -> tuple[State, State | None]:
    """The attributes of a public object that still hold, and the state from which its private ones are rebuilt."""
    rest = dict(attributes)
    if kind == "SubstitutionMatrix":
        del rest["_alphabet"]
        return rest, {"symbols": list(rest["symbols"]), "values": rest.pop("values")}
    if kind == "Template":
        del rest["_patterns"], rest["_widest"]
        return rest, {"text": rest["text"]}
    if kind == "TextFeatures":
        gazetteers = {name: sorted(map(list, found.phrases)) for name, found in rest.pop("_gazetteers").items()}
        return rest, {"window": rest["window"], "affixes": rest["affixes"], "gazetteers": gazetteers}
    if "decimal" in rest:  # today's TableFeatures, from a subclass that pickles its own attributes
        return rest, None
    rest.update(decimal=None, date_order=None)
    if "_encoders" not in rest:
        return rest, None
    encoders = [[name, *_column_encoder(encoder)] for name, encoder in rest.pop("_encoders").items()]
    return rest, {"params": {}, "columns": rest.pop("_columns"), "named": rest.pop("_named"), "encoders": encoders}


def _column_encoder(encoder: Any) -> tuple[str, list[object]]:
    kind = type(encoder).__name__.lower()
    names = {"number": ["mean", "centre", "spread", "has_flag"], "category": ["values"], "text": ["values", "idf"]}
    return kind, [getattr(encoder, name) for name in names[kind]]


def _scorer(scorer: Any) -> State:
    import numpy as np

    if hasattr(scorer, "matrix"):
        present = scorer.matrix != 0
        return {"present": np.packbits(present), "values": scorer.matrix[present], "intercept": scorer.intercept}
    rows = scorer.rows
    stored = rows if isinstance(rows, np.ndarray) else [rows.indptr, rows.indices, rows.values]
    return {"gamma": scorer.kernel.gamma, "rows": stored, "support": scorer.support, "dual": scorer.coefficients}


def _classifier(task: Any, labels: object) -> State:
    old = task.encoder
    encoder = {"table": old.table and old.table._to_state(), "n_features": old.n_features, "columns": old.columns}
    return {"labels": labels, "encoder": encoder, "scorer": _scorer(task.scorer)}


def _feature_index(index: Any) -> State:
    if type(index).__name__ == "Positions":
        return dict(zip(("size", "kept"), index.arguments, strict=True))
    [names] = index.arguments
    data = names.data[: names.starts[-1]].copy()
    data[names.starts[1:] - 1] = 0xFF  # the byte that ends each name in a file
    return {"names": data}


def _tagger(task: Any) -> State:
    import numpy as np

    form, tables, weights = task.encoder._form, task.encoder._tables, task.weights
    return {
        "labels": task.labels.classes,
        "scheme": task.rules.scheme,
        "features": {
            "kind": form.kind,
            "width": form.width,
            "vectors": [list(vector) for vector in form.vectors],
            "indexes": [_feature_index(index) for index in task.encoder._indexes],
            "table": tables and {"features": tables._features._to_state(), "plain": tables.plain},
        },
        "weights": {
            "unary": [_scorer(scorer) for scorer in weights.unary],
            "edges": weights.edges and _scorer(weights.edges),
            "links": weights.links,
        },
        "support": getattr(task, "support", np.zeros((0, 2), np.int64)),
        "calibrations": {name: vars(calibration) for name, calibration in task.calibrations.items()},
    }


def _aligner(task: Any) -> State:
    old = task.context
    context = {"protein": old.protein, "neighbours": list(old.neighbours), "width": old.width}
    return {
        "symbols": list(task.alphabet.symbols),
        "protein": task.protein,
        "context": context,
        "weights": task.weights,
    }


def _homology(task: Any) -> State:
    rounds = {"n_latent": 0, "n_rounds": 0, "settled": True}
    return _aligner(task) | {name: getattr(task, name, default) for name, default in rounds.items()}


def _parser(task: Any) -> State:
    import numpy as np

    symbols, number, counts = task.grammar.symbols, task.grammar._number, task.grammar.counts

    def rows(counted: Iterable[tuple[Sequence[object], int]]) -> list[list[int]]:
        return sorted([count, *(number[symbol] for symbol in rule)] for rule, count in counted)

    tagger = getattr(task, "tagger", None)
    return {
        "grammar": {
            "symbols": [[kind, label, list(above), list(map(list, ahead))] for kind, label, above, ahead in symbols],
            "binaries": np.array(rows(counts.binaries.items()), np.int64).reshape(-1, 4),
            "chains": rows(counts.chains.items()),
            "roots": np.array(rows(((root,), count) for root, count in counts.roots.items()), np.int64),
        },
        "features": task.features and task.features.keys,
        "wrapper": task.wrapper,
        "rules": task.weights.plain,
        "blocks": [_scorer(scorer) for scorer in task.weights.blocks],
        "tagger": tagger and {"params": tagger.params, "state": _tagger(tagger)},
    }


def _structure(task: Any) -> State:
    """Unlike a file, a pickle holds the trained structure itself."""
    state = {"w": task.w, "pairs": task.support_pairs, "support": task.support}
    return {**state, "structure": task.structure, "prepared": task.prepared}


_FITTED: dict[str, Callable[[Any], State]] = {
    "multiclass": lambda task: _classifier(task, task.labels.classes),
    "taxonomy": lambda task: _classifier(task, task._seen),
    "sequence": _tagger,
    "alignment": _aligner,
    "homology": _homology,
    "grammar": _parser,
    "structural": _structure,
}


@cache
def _former(module: str, name: str) -> object:
    """What stands for a name of a former module."""
    if name in _PUBLIC.get(module, "").split():
        return getattr(import_module("structmargin.metrics" if module.startswith("metrics.") else "structmargin"), name)
    if name in _PRIVATE.get(module, "").split():
        return _TupleRecord if name in _NAMED_TUPLES else type(name, (_Record,), {})
    if name in _REPLACED.get(module, {}):
        return _REPLACED[module][name]()
    raise AttributeError(f"module 'structmargin.{module}' has no attribute {name!r}")


class _FormerModules:
    """An import finder and loader. It comes last, so Python asks it only for modules that no file provides."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if any(f"structmargin.{module}.".startswith(f"{name}.") for module in (*_PUBLIC, *_PRIVATE, *_REPLACED)):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python to make an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_former, module.__name__.removeprefix("structmargin."))


def install() -> None:
    loader = _FormerModules()
    sys.meta_path.append(loader)
    for task in _NOW_PACKAGES:
        loader.exec_module(import_module(f"structmargin.tasks.{task}"))
