import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from synthetic_data import TOPICS, make_corpus
from web_project import make_partly_labeled_corpus

import taxograph
from taxograph.active_learning.incremental import IncrementalLearner
from taxograph.corpus.label_matrix import LabelSource
from taxograph.corpus.label_store import make_answer, open_label_store
from taxograph.corpus.labels import record_labels
from taxograph.corpus.sources import load_collection, load_corpus
from taxograph.corpus.splits import make_splits
from taxograph.corpus.taxonomy import Taxonomy
from taxograph.pipeline.runtime.project_config import load_project_config


def get_json(client, path, **params):
    return client.get(path, params=params).raise_for_status().json()


def post_json(client, path, **body):
    return client.post(path, json=body).raise_for_status().json()


def send_correct_answers(client, true_labels, count):
    """Answer `count` questions correctly, and return them."""
    questions = [get_json(client, "/api/question")]
    for _ in range(count):
        document_id, selection = questions[-1]["document"]["id"], questions[-1]["selection"]
        body = {"id": document_id, "labels": [true_labels[document_id]], "selection": selection, "queue": "next"}
        questions.append(post_json(client, "/api/answers", **body)["question"])
    return questions[:-1]


def load_pipeline_labels():
    """Return the label cell by id that the pipeline would use."""
    corpus = load_collection("library.csv", load_project_config()).corpus
    return dict(zip(corpus["id"], corpus["label"], strict=True))


def test_project_without_labels_or_classes_learns_from_answers(open_project):
    corpus, true_labels = make_partly_labeled_corpus(labeled_count=0)
    client = open_project(corpus, classes=[])
    assert get_json(client, "/api/question")["document"]["suggestions"] == []
    assert get_json(client, "/api/progress")["estimate"] is None
    assert get_json(client, "/api/documents")["total_count"] == 60
    assert get_json(client, "/api/classes", with_predictions=True)["classes"] == []
    proposals = get_json(client, "/api/proposals")["proposals"]
    assert any(len({true_labels[key] for key in proposal["document_ids"]}) == 1 for proposal in proposals)
    for name in TOPICS:
        post_json(client, "/api/classes", action="add", name=name)

    questions = send_correct_answers(client, true_labels, 20)
    assert [question["selection"] for question in questions] == ["model", "model", "model", "random"] * 5
    document = get_json(client, "/api/question")["document"]
    best = document["suggestions"][0]
    assert best["label"] == true_labels[document["id"]] == document["similar"][0]["labels"][0]
    assert set(best["terms"][0].split()) & set(TOPICS[best["label"]])
    assert get_json(client, "/api/progress")["estimate"]["sample_size"] == 5
    answered_ids = [question["document"]["id"] for question in questions]
    assert load_pipeline_labels() == dict.fromkeys(true_labels, "") | {key: true_labels[key] for key in answered_ids}


def test_fits_no_class_is_learned_and_suggested(open_project):
    client = open_project(make_partly_labeled_corpus(labeled_count=2)[0], classes=["birds", "ships"])
    for document_id in ("0-2", "0-5", "0-8"):
        post_json(client, "/api/answers", id=document_id, labels=["(no class)"])
    assert get_json(client, "/api/document", id="0-2")["labels"] == []
    assert get_json(client, "/api/document", id="0-11")["suggestions"][0]["label"] == "(no class)"
    [document] = get_json(client, "/api/documents", query="0-11")["documents"]
    assert document["status"] == "out_of_taxonomy"


def test_undo_restores_the_source_label_an_earlier_answer_or_no_label(open_project):
    client = open_project(make_partly_labeled_corpus()[0])
    initial_labels = load_pipeline_labels()
    answers = [("0-0", ["ships"]), ("0-40", ["stars"]), ("0-40", []), ("0-41", ["birds", "ships"])]
    answer_ids = [post_json(client, "/api/answers", id=key, labels=labels)["answer_ids"] for key, labels in answers]
    assert get_json(client, "/api/state")["is_multi_label"]
    assert post_json(client, "/api/undo", answer_ids=answer_ids[1]) == {"count": 0}
    for index, expected_labels in [(3, None), (2, ["stars"]), (1, None), (0, ["birds"])]:
        assert post_json(client, "/api/undo", answer_ids=answer_ids[index]) == {"count": 1}
        assert get_json(client, "/api/document", id=answers[index][0])["labels"] == expected_labels
    assert not get_json(client, "/api/state")["is_multi_label"]
    assert load_pipeline_labels() == initial_labels


def test_skipped_and_leased_documents_are_not_offered(open_project):
    client = open_project(make_partly_labeled_corpus(labeled_count=58)[0])
    first_id, second_id, first_id_again = (
        client.get("/api/question", headers={"X-Tab-Id": tab_id}).json()["document"]["id"] for tab_id in "aba"
    )
    assert first_id == first_id_again != second_id
    post_json(client, "/api/answers", id=first_id, kind="skip", note="Ask Zoë")
    assert post_json(client, "/api/answers", id=second_id, queue="next")["question"]["document"] is None
    [document] = get_json(client, "/api/documents", query="zoe")["documents"]
    assert (document["id"], document["status"], document["note"]) == (first_id, "skipped", "Ask Zoë")


@pytest.mark.parametrize(
    ("body", "status_code", "message"),
    [
        ({"id": "0-40", "labels": ["bird"]}, 400, "Did you mean 'birds'"),
        ({"id": "0-40", "labels": [" "]}, 400, "labels"),
        ({"id": "missing"}, 400, "'missing'"),
        ({"id": "0-40", "labels": "birds"}, 422, "labels:"),
    ],
)
def test_invalid_answer_is_not_stored(open_project, body, status_code, message):
    response = open_project(make_partly_labeled_corpus()[0]).post("/api/answers", json=body)
    assert response.status_code == status_code and message in response.json()["detail"]
    assert not open_label_store("labels.csv").read_answers()


def test_changes_by_other_processes_apply_and_an_invalid_file_is_reported(open_project):
    corpus, _ = make_partly_labeled_corpus()
    client = open_project(corpus)
    open_label_store("labels.csv").append([make_answer(corpus, 40, "stars")])
    Path("labels.csv").write_text("id,label\n0-41,whales\n")
    assert "'whales' (labels.csv, row 2)" in client.get("/api/state").json()["detail"]
    Path("taxonomy.yaml").write_text("classes: [birds, ships, stars, whales]")
    assert get_json(client, "/api/state")["labeled_count"] == 32
    assert get_json(client, "/api/document", id="0-41")["labels"] == ["whales"]


def test_bulk_acceptance_changes_no_estimate_and_no_partition(open_project):
    corpus, true_labels = make_partly_labeled_corpus(150, 100)
    client = open_project(corpus)
    config = load_project_config()
    initial_splits = make_splits(load_collection("library.csv", config), config)
    initial_progress = get_json(client, "/api/progress")
    accepted_count = get_json(client, "/api/documents", status="accepted")["acceptable_count"]
    answer_ids = post_json(client, "/api/accept", status="accepted")["answer_ids"]
    assert len(answer_ids) == accepted_count > 30

    progress = get_json(client, "/api/progress")
    assert (progress["estimate"], progress["curve"]) == (initial_progress["estimate"], initial_progress["curve"])
    labeled_corpus = record_labels(load_corpus("library.csv"), config)
    suggested = labeled_corpus.corpus[labeled_corpus.labels.sources == LabelSource.MODEL]
    assert len(suggested) == accepted_count
    assert suggested["label"].tolist() == [true_labels[key] for key in suggested["id"]]
    assert set(pd.read_csv("labels.csv")["answered_in"]) == {"suggestion"}
    for split, initial_split in zip(make_splits(labeled_corpus, config), initial_splits, strict=True):
        assert np.array_equal([split.train, split.test], [initial_split.train, initial_split.test])
    assert post_json(client, "/api/undo", answer_ids=answer_ids) == {"count": accepted_count}
    assert get_json(client, "/api/state")["labeled_count"] == 100

    drawn_id = suggested["id"].iloc[0]
    post_json(client, "/api/answers", id=drawn_id, labels=[true_labels[drawn_id]], selection="random")
    assert get_json(client, "/api/progress")["estimate"]["sample_size"] == 101
    assert list(load_collection("library.csv", config).labels.sources).count(LabelSource.RANDOM_DRAW) == 1


def test_confirmed_suggestion_outlasts_the_undo_of_its_batch_and_is_in_no_estimate(open_project):
    client = open_project(make_partly_labeled_corpus()[0])
    answer_ids = post_json(client, "/api/accept", labels_by_id={"0-39": ["birds"], "0-40": ["ships"]})["answer_ids"]
    post_json(client, "/api/answers", id="0-39", labels=["birds"], selection="correction")
    assert post_json(client, "/api/undo", answer_ids=answer_ids) == {"count": 1}
    assert get_json(client, "/api/progress")["estimate"]["sample_size"] == 30
    assert list(load_collection("library.csv", load_project_config()).labels.sources).count(LabelSource.REVIEW) == 1


@pytest.mark.parametrize(("body", "status"), [({"labels": ["unsure"]}, "unsure"), ({"kind": "skip"}, "skipped")])
def test_undo_restores_an_unsure_or_skipped_record(open_project, body, status):
    client = open_project(make_partly_labeled_corpus(labeled_count=0)[0], data={"task": "screening"})
    post_json(client, "/api/answers", id="0-1", selection="model", **body)
    answer_ids = post_json(client, "/api/answers", id="0-1", labels=["include"])["answer_ids"]
    assert post_json(client, "/api/undo", answer_ids=answer_ids) == {"count": 1}
    assert get_json(client, "/api/documents")["status_counts"] == {"unread": 59, status: 1}


@pytest.mark.parametrize(
    ("path", "function_name"),
    [
        ("/api/duplicates", "labeling_search.find_duplicate_groups"),
        ("/api/proposals", "labeling_discovery.propose_classes"),
    ],
)
def test_answer_is_stored_during_a_slow_search(open_project, monkeypatch, path, function_name):
    client = open_project(make_partly_labeled_corpus()[0])

    def send_answer(*arguments, **options):
        executor.submit(post_json, client, "/api/answers", id="0-40", labels=["ships"]).result(timeout=60)
        return []

    monkeypatch.setattr(f"taxograph.active_learning.{function_name}", send_answer)
    with ThreadPoolExecutor(1) as executor:
        get_json(client, path)
    assert load_pipeline_labels()["0-40"] == "ships"


def test_accuracy_and_learning_curve_match_refits(open_project):
    corpus = make_corpus(32)
    corpus.loc[:4, "label"] = ["ships", "stars", "birds", "ships", "stars"]
    client = open_project(corpus, fusion={"parts": ["words", "metadata"]})
    progress = get_json(client, "/api/progress")
    with client.app.state.workspace.open_session() as session:
        labels = session.get_training_labels()
        learner = IncrementalLearner(session.feature_store, labels, taxonomy=session.taxonomy)
    learner.auto_rebalance = False

    def score_with_refits(training_count):
        is_correct = []
        for row in range(32):
            is_hidden = (np.arange(32) == row) | (np.arange(32) >= training_count)
            learner.update_labels(labels.hide_rows(is_hidden))
            is_correct.append(learner.scores[row].argmax() == labels.get_class_indices()[row])
        return sum(is_correct)

    correct_count = score_with_refits(32)
    interval = binomtest(correct_count, 32).proportion_ci()
    assert correct_count < 32
    expected = {"label_count": 32, "sample_size": 32, "accuracy": correct_count / 32}
    assert progress["estimate"] == pytest.approx(expected | {"low": interval.low, "high": interval.high})
    assert progress["curve"][-1] == progress["estimate"]
    assert progress["curve"][2]["label_count"] == 12
    assert progress["curve"][2]["accuracy"] == score_with_refits(12) / 32


def test_suspect_label_leaves_its_queue_once_it_is_confirmed(open_project):
    corpus = make_corpus()
    corpus.loc[0, "label"] = "stars"
    client = open_project(corpus)
    document = get_json(client, "/api/question", queue="suspects")["document"]
    assert (document["id"], document["suggestions"][0]["label"]) == ("0-0", "birds")
    body = {"id": "0-0", "labels": ["stars"], "selection": "correction", "queue": "suspects"}
    assert post_json(client, "/api/answers", **body)["question"]["document"] is None


def test_taxonomy_edits_keep_labels_and_filters_follow_the_tree(open_project):
    client = open_project(make_corpus(), classes=[])
    post_json(client, "/api/classes", action="update", label="birds", name="Aves", description="Fly", hints=["wing"])
    post_json(client, "/api/classes", action="split", label="Aves", names=["Owls", "Gulls"])
    post_json(client, "/api/classes", action="merge", label="ships", name="stars")
    post_json(client, "/api/answers", id="0-0", labels=["Owls"], selection="correction")
    counts = {item["label"]: item["label_count"] for item in get_json(client, "/api/classes")["classes"]}
    assert counts == {"Aves": 20, "Owls": 1, "Gulls": 0, "stars": 40}
    assert Taxonomy.read("taxonomy.yaml").get_node("Aves").hints == ("wing",)
    assert get_json(client, "/api/documents", class_name="Aves")["total_count"] == 20
    assert get_json(client, "/api/question", queue="suspects")["remaining_count"] == 19
    post_json(client, "/api/classes", action="remove", label="Owls")
    assert load_pipeline_labels()["0-0"] == "Aves"


def test_screening_ranks_by_relevance_and_agrees_with_the_command(open_project):
    corpus, topics = make_partly_labeled_corpus(labeled_count=0)
    client = open_project(corpus)
    post_json(client, "/api/settings", task="screening", criteria="orbit comet galaxy")
    decisions = {key: "include" if topic == "stars" else "exclude" for key, topic in topics.items()}
    questions = send_correct_answers(client, decisions | {"0-1": "unsure"}, 45)
    assert [decisions[question["document"]["id"]] for question in questions[:15]] == ["include"] * 15
    assert len({question["document"]["id"] for question in questions}) == 45

    expected_session = taxograph.screen("library.csv", load_project_config())
    screening = get_json(client, "/api/state")["screening"]
    assert screening.pop("stopping")["message"] == expected_session.evaluate_stopping_rule().format_message()
    assert screening == expected_session.state.count_records()
    assert len(get_json(client, "/api/progress")["include_positions"]) == 20
    assert client.get("/api/export?suffix=.ris").text.count("ASReview_relevant") == 20
    assert get_json(client, "/api/documents", class_name="include")["total_count"] == 20
    assert client.post("/api/accept", json={}).status_code == 400
    assert client.post("/api/settings", json={"task": "auto"}).status_code == 400


def test_embeddings_are_added_while_answers_arrive(open_project, tiny_encoder):
    corpus, true_labels = make_partly_labeled_corpus(70)
    client = open_project(corpus, fusion={}, features={"encoder": str(tiny_encoder)})
    send_correct_answers(client, true_labels, 3)
    deadline = time.monotonic() + 900
    while not (progress := get_json(client, "/api/state")["embedding"])["is_finished"]:
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert progress == {"count": 70, "is_finished": True, "error": ""}
    with client.app.state.workspace.open_session() as session:
        assert session.learner.use_embeddings and session.learner.is_labeled.sum() == 33
