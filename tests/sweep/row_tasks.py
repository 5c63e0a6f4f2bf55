"""Problems whose inputs are rows of numbers: multiclass, taxonomy, sequence, graph, and a user's structure."""

from functools import reduce

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from structmargin import Graph, GraphSVM, MulticlassSVM, SequenceSVM, StructuralSVM, TaxonomySVM
from tests.tasks.custom import own_structures
from tests.tasks.graph import brute as graph_brute
from tests.tasks.sequence import brute as sequence_brute
from tests.tasks.taxonomy import brute as taxonomy_brute

# Seven entries, so that each meets every formulation and size as the turns go by.
KERNELS = ("linear", "sparse", "poly", "rbf", "precomputed", "callable", "linear")


def with_kernel(case, rows, kernels=KERNELS):
    """Scale the rows and choose a kernel. Gives the estimator's X, and rows of an explicit feature map."""
    kind = kernels[case.turn % len(kernels)]
    case.notes.append(f"kernel={kind} width={rows.shape[1]}")
    if kind in ("linear", "sparse"):
        rows = case.scaled(rows)
        if kind == "linear":
            return rows, rows
        # Zeroing entries would spoil separability, so three indicator columns supply zeros too.
        rows = rows if case.separable else rows * (case.random.random(rows.shape) < 0.6)
        rows = np.column_stack([rows, np.eye(3)[np.arange(len(rows)) % 3]])
        return sparse.csr_array(rows), rows
    if kind == "poly":
        # A larger offset would leave the Gram matrix too few significant digits to define the problem.
        rows, degree, coef0 = case.scaled(rows, (10,)), case.option("degree", 2, 3), case.option("coef0", 0, 1)
        case.params.update(kernel="poly", gamma="scale")
        base = np.column_stack([rows / np.sqrt(rows.shape[1] * rows.var()), np.full(len(rows), np.sqrt(coef0))])
        lifted = np.array([reduce(np.kron, [row] * degree) for row in base])
        case.largest_kernel_value = 1 + np.sum(lifted**2, axis=1).max()
        return rows, np.linalg.qr(lifted.T, mode="r").T
    rows = case.scaled(rows, (1e3, 1e6))
    spread, case.largest_kernel_value = rows.shape[1] * rows.var(), 2.0
    if kind == "rbf":
        factor = case.pick(1, 1, 0.01, 10)
        case.notes.append(f"gamma={factor:g}×scale")
        case.params.update(kernel="rbf", gamma="scale" if factor == 1 else factor / spread)
        X, gram = rows, np.exp(-factor / spread * cdist(rows, rows, "sqeuclidean"))
    elif kind == "callable":

        def laplacian(left, right):
            return np.exp(-cdist(left, right) / np.sqrt(spread))

        case.params.update(kernel=laplacian)
        X, gram = rows, laplacian(rows, rows)
    else:  # a Gram matrix of low rank, whose size follows the features' scale
        case.params.update(kernel="precomputed")
        rows = rows - rows.mean(axis=0)
        case.largest_kernel_value = 1 + np.sum(rows**2, axis=1).max()
        return rows @ rows.T, rows
    values, vectors = np.linalg.eigh(gram)
    return X, vectors[:, values > 0] * np.sqrt(values[values > 0])


def with_intercept(rows):
    return np.column_stack([rows, np.ones(len(rows))])


def classify(case, labels, marks, losses):
    """X for a task with Ψ(x, y) = marks[y] ⊗ x. Its outputs are enumerated wherever the feature map is small."""
    X, lifted = with_kernel(case, case.clusters(labels, case.count((2, 5), (3, 8))))

    def outputs():
        pairs = zip(with_intercept(lifted), labels, strict=True)
        every = range(len(marks))
        return {"examples": [[(losses[y, c], np.outer(marks[y] - marks[c], x)) for c in every] for x, y in pairs]}

    if not case.large or len(labels) * marks.size * lifted.shape[1] < 60_000:
        case.outputs = outputs
    return X


def multiclass(case):
    n_classes = case.count((2, 4), (2, 6))
    labels = case.labels(case.count((6, 20), (100, 300)), n_classes)
    loss = case.option("loss", "zero_one", "zero_one", case.costs(n_classes))
    X = classify(case, labels, np.eye(n_classes), 1 - np.eye(n_classes) if isinstance(loss, str) else loss)
    model = MulticlassSVM(**case.params)
    if model.kernel == "linear":
        case.weights = lambda: np.column_stack([model.coef_, model.intercept_]).ravel()
    case.finish(model, X, labels)


def taxonomy(case):
    nodes = [f"n{k:02}" for k in range(case.count((4, 7), (6, 14)))]
    graph = nx.DiGraph([(nodes[case.random.integers(k)], nodes[k]) for k in range(2, len(nodes))])
    graph.add_nodes_from(nodes)
    if case.chance(0.3, "lattice"):
        graph.add_edges_from([(nodes[0], nodes[-1]), (nodes[1], nodes[-1])])
    classes = [node for node in nodes if not graph.out_degree(node) or node in nodes[:3:2]]
    labels = case.labels(case.count((8, 16), (100, 300)), len(classes))
    loss = case.option("loss", "tree", "tree", "distance", "zero_one", case.costs(len(classes)))
    if isinstance(loss, str):
        loss = np.array([[taxonomy_brute.reference_loss(graph, loss, a, b) for b in classes] for a in classes])
    node_weights = {node: case.pick(0.3, 1.0, 2.0) for node in nodes} if case.chance(0.25, "node_weights") else {}
    marks = np.array([taxonomy_brute.attributes(graph, nodes, label, node_weights) for label in classes])
    X = classify(case, labels, marks, loss)
    model = TaxonomySVM(taxonomy=graph, node_weights=node_weights or None, **case.params)
    if model.kernel == "linear":
        case.weights = lambda: np.column_stack([model.node_coef_, model.node_intercept_])[
            np.argsort(model.nodes_)
        ].ravel()
    case.finish(model, X, [classes[label] for label in labels])


def sequence(case):
    n_labels = case.count((sequence_brute.K,) * 2, (3, 5))
    ends = np.cumsum([case.count((1, 4), (2, 7)) for _ in range(case.count((4, 7), (100, 150)))])
    labels = case.labels(ends[-1], n_labels)
    loss = case.option("loss", "hamming", "hamming", "zero_one", case.costs(n_labels))
    kernels = ["sparse" if kind == "precomputed" else kind for kind in KERNELS]
    rows, lifted = with_kernel(case, case.clusters(labels, case.count((2, 4), (3, 8))), kernels)
    parts = list(map(slice, [0, *ends[:-1]], ends))
    y, model = [labels[part].tolist() for part in parts], SequenceSVM(**case.params)
    if not case.large:
        case.outputs = lambda: {"examples": sequence_brute.enumerate_outputs([lifted[p] for p in parts], y, loss)}
        if model.kernel == "linear" and not sparse.issparse(rows):
            case.weights = lambda: sequence_brute.flat_weights(model)
    case.finish(model, [rows[part] for part in parts], y)


def graph(case):
    """Random graphs with cycles. The large ones have few enough nodes for the search to stay exact."""
    n_labels, width = case.count((2, 3), (2, 4)), case.pick(0, 2)
    ends = np.cumsum([case.count((1, 4), (3, 6)) for _ in range(case.count((4, 7), (60, 100)))])
    labels, pairwise = case.labels(ends[-1], n_labels), case.option("pairwise", "full", "symmetric", "potts")
    loss = case.option("loss", "hamming", "hamming", case.costs(n_labels))
    kernels = ["sparse" if kind == "precomputed" else kind for kind in KERNELS]
    rows, lifted = with_kernel(case, case.clusters(labels, case.count((2, 4), (3, 8))), kernels)
    X, explicit, y = [], [], []
    for part in map(slice, [0, *ends[:-1]], ends):
        y.append(labels[part])
        pairs = np.column_stack(np.triu_indices(len(y[-1]), 1))
        edges = pairs[(case.random.random(len(pairs)) < 0.6) | (not X)]
        features = case.random.random((len(edges), width)) if width else None
        X.append(Graph(rows[part], edges, features))
        explicit.append(Graph(lifted[part], edges, features))
    model, costs = GraphSVM(**case.params), None if isinstance(loss, str) else loss
    if not case.large and any(len(x.edges) for x in X):
        bounded = range(max(width, 1) * (pairwise == "potts"))
        case.outputs = lambda: {
            "examples": graph_brute.all_outputs(explicit, y, pairwise, n_labels, costs),
            "nonnegative": bounded,
        }
        if model.kernel == "linear":
            case.weights = lambda: graph_brute.weights_of(model)
    case.finish(model, X, y)


def structure(case):
    own = own_structures
    kinds = [own.Served, own.Listed, own.SparseServed, own.Served if case.large else own.Squared]
    if (case.params["rescaling"], case.params["penalty"]) == ("margin", "linear"):
        kinds.append(own.Decoded)
    kind, n = case.pick(*kinds), case.count((4, 8), (100, 150))
    case.notes.append(kind.__name__)
    signs = case.random.choice([-1, 1], (n, 3))
    noise = case.random.uniform(-0.8, 0.8, (n, 3)) if case.separable else case.random.normal(0, 1.5, (n, 3))
    rows = (signs + noise) @ np.linalg.qr(case.random.normal(size=(3, 3)))[0]
    y = [tuple(row) for row in (signs > 0).astype(int).tolist()]
    if kind is own.Squared:
        X = with_intercept(case.scaled(rows, (3,), degree=2))
        case.largest_kernel_value = (3 * np.sum(X**2, axis=1).max() + 2) ** 2
        case.outputs = lambda: {"examples": own.all_outputs(X, y, own.squared_psi)}
        return case.finish(StructuralSVM(kind(), **case.params), X, y)
    X = with_intercept(case.scaled(rows))
    size = len(own.psi(X[0], y[0]))
    prior = case.random.normal(size=size) * case.pick(0.1, 1) if case.chance(0.4, "prior") else None
    bounded = sorted(case.random.permutation(size)[: size // 2].tolist()) if case.chance(0.4, "nonnegative") else []
    model = StructuralSVM(own.variant(kind, nonnegative=bounded), prior=prior, **case.params)
    case.outputs = lambda: {"examples": own.all_outputs(X, y), "prior": prior, "nonnegative": bounded}
    case.weights = lambda: model.coef_
    return case.finish(model, X, y)
