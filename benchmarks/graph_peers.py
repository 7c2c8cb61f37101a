"""Time of graph construction and GNN training, relative to common implementations. Requires an idle machine.

python benchmarks/graph_peers.py [JOB]...

On a GPU, run only `textgcn_epoch`. It omits DGL there, because DGL's PyPI build has no CUDA support.
"""

import functools
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import torch
from timing import make_comparison_command, measure_seconds
from torch.nn.functional import cross_entropy
lazy from ppmi_reference import compute_reference_ppmi

from taxograph import build_graph, make_model
from taxograph.config.presets import get_paper_preset
from taxograph.config.schema import parse_config
from taxograph.corpus.schema import join_title_and_text
from taxograph.corpus.sources import load_collection
from taxograph.corpus.splits import make_splits
from taxograph.feature_store import FeatureStore
from taxograph.features.tokenization import remove_stop_words, tokenize_as_textgcn
from taxograph.graphs.export import import_dgl, to_dgl
from taxograph.models.bertgcn.memory_bank import GcnMemoryBank, build_node_features
from taxograph.models.gnn.adjacency_operator import NormalizedAdjacency
from taxograph.models.gnn.layers import IdentityFeatures
from taxograph.models.gnn.network import GnnArchitecture, TwoLayerGnn
from taxograph.utils.torch_device import select_device

DEVICE = select_device()
R8_CONFIG = parse_config(get_paper_preset("r8"))
R8_CLASS_COUNT = 8
HIDDEN_SIZE = 200
EMBEDDING_SIZE = 768
BATCH_SIZE = 32
DROPOUT = 0.5
EPOCH_COUNT = 100


@functools.cache
def load_r8():
    """Return the word graph and the corpus of R8."""
    return build_graph("r8", "word_doc", R8_CONFIG)


def measure_training_step(parameters, compute_logits, **adam_options):
    """Return the median seconds of a forward pass, a backward pass and an Adam update."""
    optimizer = torch.optim.Adam(parameters, **adam_options)

    def run_step():
        logits = compute_logits()
        targets = torch.arange(len(logits), device=DEVICE) % R8_CLASS_COUNT
        optimizer.zero_grad()
        cross_entropy(logits, targets).backward()
        optimizer.step()

    return measure_seconds(run_step)


def build_taxograph_gcn(input_size):
    return TwoLayerGnn(GnnArchitecture("gcn", input_size, HIDDEN_SIZE, R8_CLASS_COUNT, DROPOUT)).to(DEVICE)


def build_dgl_gcn(graph, input_size, class_count=R8_CLASS_COUNT):
    """Return the parameters and the forward function of a two-layer GCN in DGL.

    If `input_size` is None, the first layer has no weight, and takes node embeddings of size `HIDDEN_SIZE`.
    """
    dgl = import_dgl()
    dgl_graph = dgl.add_self_loop(to_dgl(graph), fill_data=1.0)
    edge_weights = dgl.nn.EdgeWeightNorm("both")(dgl_graph, dgl_graph.edata["weight"])
    hidden_layer = dgl.nn.GraphConv(input_size or HIDDEN_SIZE, HIDDEN_SIZE, norm="none", weight=input_size is not None)
    output_layer = dgl.nn.GraphConv(HIDDEN_SIZE, class_count, norm="none")

    def compute_logits(features, training=True):
        hidden = hidden_layer(dgl_graph, features, edge_weight=edge_weights).relu()
        return output_layer(dgl_graph, torch.dropout(hidden, DROPOUT, training), edge_weight=edge_weights)

    return [*hidden_layer.parameters(), *output_layer.parameters()], compute_logits


def build_pyg_layer(output_size):
    """Return a PyG `GCNConv`.

    PyG 2.8 is incompatible with torch 2.16 and Python 3.15 in two functions. Neither is called during an epoch, so
    both are replaced by the identity.
    """
    torch.jit.script = lambda function: function
    from torch_geometric import inspector, nn

    inspector.eval_type = lambda annotation, namespace: annotation
    return nn.GCNConv(HIDDEN_SIZE, output_size, normalize=False).to(DEVICE)


def compare_word_graph():
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))  # Contains ppmi_reference.
    _, corpus = load_r8()

    def build_reference_graph():
        documents = [remove_stop_words(tokenize_as_textgcn(text)) for text in join_title_and_text(corpus)]
        counts = Counter(word for words in documents for word in words)
        min_count = R8_CONFIG.graph.min_count
        documents = [[word for word in words if counts[word] >= min_count] for words in documents]
        compute_reference_ppmi(documents, R8_CONFIG.graph.window, count_repeats=True)

    peer_seconds = measure_seconds(build_reference_graph, 1)
    taxograph_seconds = measure_seconds(lambda: FeatureStore(corpus, R8_CONFIG).get_graph("word_doc"), 3)
    yield "a plain loop", peer_seconds, taxograph_seconds


def compare_textgcn_epoch():
    graph, _ = load_r8()
    network = build_taxograph_gcn(graph.node_count)
    adjacency = NormalizedAdjacency(graph, DEVICE)

    def compute_taxograph_logits():
        hidden = network.compute_hidden(adjacency, IdentityFeatures(graph.node_count))
        return network.compute_logits(adjacency, hidden, training=True)[: graph.document_count]

    taxograph_seconds = measure_training_step(network.parameters(), compute_taxograph_logits, fused=True)
    node_embeddings = torch.nn.Parameter(torch.randn(graph.node_count, HIDDEN_SIZE, device=DEVICE))
    if DEVICE.type == "cpu":
        dgl_parameters, compute_dgl_logits = build_dgl_gcn(graph, None)
        dgl_seconds = measure_training_step(
            [node_embeddings, *dgl_parameters], lambda: compute_dgl_logits(node_embeddings)[: graph.document_count]
        )
        yield "DGL", dgl_seconds, taxograph_seconds

    matrix = adjacency.to_csr()
    csr_arrays = (matrix.indptr.astype(int), matrix.indices.astype(int), matrix.data)
    csr_tensor = torch.sparse_csr_tensor(*csr_arrays, matrix.shape, device=DEVICE)
    hidden_layer = build_pyg_layer(HIDDEN_SIZE)
    hidden_layer.lin = torch.nn.Identity()
    output_layer = build_pyg_layer(R8_CLASS_COUNT)

    def compute_pyg_logits():
        hidden = torch.dropout(hidden_layer(node_embeddings, csr_tensor).relu(), DROPOUT, True)
        return output_layer(hidden, csr_tensor)[: graph.document_count]

    pyg_parameters = [node_embeddings, *hidden_layer.parameters(), *output_layer.parameters()]
    yield "PyG with CSR", measure_training_step(pyg_parameters, compute_pyg_logits), taxograph_seconds


def compare_bertgcn_batch():
    graph, _ = load_r8()
    embeddings = torch.randn(graph.document_count, EMBEDDING_SIZE)
    batch_indices = np.arange(BATCH_SIZE)
    batch_embeddings = torch.randn(BATCH_SIZE, EMBEDDING_SIZE, requires_grad=True)
    network = build_taxograph_gcn(EMBEDDING_SIZE)
    memory_bank = GcnMemoryBank(graph, DEVICE)
    memory_bank.set_embeddings(embeddings.clone())
    compute_batch_logits = functools.partial(memory_bank.compute_batch_logits, network, batch_indices, batch_embeddings)
    taxograph_seconds = measure_training_step(network.parameters(), compute_batch_logits, fused=True)

    dgl_parameters, compute_dgl_logits = build_dgl_gcn(graph, EMBEDDING_SIZE)

    def compute_full_graph_logits():
        document_embeddings = torch.cat([batch_embeddings, embeddings[BATCH_SIZE:]])
        return compute_dgl_logits(build_node_features(document_embeddings, graph))[batch_indices]

    dgl_seconds = measure_training_step(dgl_parameters, compute_full_graph_logits)
    stored_fraction = memory_bank.graph.group_adjacency.nnz / graph.group_adjacency.nnz
    yield f"DGL on the full graph (Taxograph stores {stored_fraction:.0%} of it)", dgl_seconds, taxograph_seconds


def compare_surveys_fit():
    """Time `EPOCH_COUNT` GCN epochs with validation, against a typical DGL script and against the DGL engine."""
    config = parse_config({"split.seeds": 1, "gnn.epochs": EPOCH_COUNT, "gnn.patience": EPOCH_COUNT})
    labeled_corpus = load_collection("llm-surveys")
    labels = labeled_corpus.labels
    feature_store = FeatureStore(labeled_corpus.corpus)
    [split] = make_splits(labeled_corpus, config)

    def measure_fit(graph_type, engine):
        model = make_model(f"gcn@{graph_type}", config.with_overrides({"gnn.engine": engine}))
        return measure_seconds(lambda: model.fit(feature_store, split.labels, validation=split.validation), 3)

    def run_dgl_script(graph):
        if graph.words:
            features = torch.eye(graph.node_count)
        else:
            features = torch.tensor(feature_store.get_baseline_features().matrix.toarray())
        parameters, compute_logits = build_dgl_gcn(graph, features.shape[1], len(labels.class_names))
        optimizer = torch.optim.Adam(parameters)
        targets = torch.tensor(labels.get_class_indices(), dtype=torch.long)
        train_indices = np.flatnonzero(split.train)
        validation_indices = np.flatnonzero(split.validation)
        for _ in range(EPOCH_COUNT):
            optimizer.zero_grad()
            cross_entropy(compute_logits(features)[train_indices], targets[train_indices]).backward()
            optimizer.step()
            with torch.no_grad():
                validation_logits = compute_logits(features, training=False)[validation_indices]
                cross_entropy(validation_logits, targets[validation_indices]).item()

    for graph_type in ("co_author", "co_category", "word_doc"):
        taxograph_seconds = measure_fit(graph_type, "torch")
        script_seconds = measure_seconds(functools.partial(run_dgl_script, feature_store.get_graph(graph_type)), 3)
        yield f"a DGL script, {graph_type}", script_seconds, taxograph_seconds
        yield f"the DGL engine, {graph_type}", measure_fit(graph_type, "dgl"), taxograph_seconds


main = make_comparison_command(
    {
        "word_graph": compare_word_graph,
        "textgcn_epoch": compare_textgcn_epoch,
        "bertgcn_batch": compare_bertgcn_batch,
        "surveys_fit": compare_surveys_fit,
    }
)

if __name__ == "__main__":
    main()
