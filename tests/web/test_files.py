import io
from pathlib import Path

import pandas as pd
import pytest
import rispy
from web_project import make_partly_labeled_corpus

from taxograph.corpus.labels import apply_labels
from taxograph.corpus.readers import write_corpus
from taxograph.corpus.sources import load_source
from taxograph.pipeline.runtime.project_config import load_project_config

TITLE = "A census of the wing and feather shapes of coastal birds"
RIS_RECORD = f"TY  - JOUR\nTI  - {TITLE}\nAB  - nest beak song egg\nDO  - 10.1000/birds\nER  - \n"


def send_upload(client, name, content):
    return client.post("/api/uploads", params={"name": name}, content=content)


def test_upload_is_merged_in_the_project_and_the_source_is_unchanged(open_project, tmp_path):
    client = open_project(make_partly_labeled_corpus()[0])
    source_content = Path("library.csv").read_bytes()
    client.post("/api/answers", json={"id": "0-40", "labels": ["stars"]})
    summaries = [send_upload(client, "../../new.ris", RIS_RECORD).json() for _ in range(2)]
    assert [(summary["added_count"], summary["merged_count"]) for summary in summaries] == [(1, 0), (0, 1)]
    assert Path("library.csv").read_bytes() == source_content
    assert [path.parent for path in tmp_path.rglob("*.ris")] == [Path.cwd() / "data/uploads"]
    state = client.get("/api/state").json()
    assert (state["document_count"], state["labeled_count"]) == (61, 31)
    config = load_project_config()
    assert apply_labels(load_source(config), config).labels.labeled_count == 31
    assert Path(config.data.additions).is_file()


def test_single_documents_with_one_name_are_added(open_project):
    client = open_project(make_partly_labeled_corpus()[0])
    texts = ["Gulls nest on cliffs", "Comets orbit stars", "Gulls nest on cliffs"]
    summaries = [send_upload(client, "page.html", f"<p>{text}</p>").json() for text in texts]
    assert [summary["added_count"] for summary in summaries] == [1, 1, 0]
    [document] = client.get("/api/documents", params={"query": "cliffs"}).json()["documents"]
    assert (document["excerpt"], document["labels"]) == (texts[0], None)


def test_source_changes_apply_after_an_upload_and_a_merge(open_project):
    corpus, _ = make_partly_labeled_corpus()
    client = open_project(corpus[:50])
    send_upload(client, "new.ris", RIS_RECORD).raise_for_status()
    [upload] = client.get("/api/documents", params={"query": "census"}).json()["documents"]
    client.post("/api/answers", json={"id": upload["id"], "labels": ["birds"]}).raise_for_status()
    client.post("/api/duplicates/merge").raise_for_status()
    corpus.loc[1, "label"] = "birds"
    write_corpus(corpus[1:], Path("library.csv"))
    assert set(load_source(load_project_config())["id"]) == {*corpus["id"][1:], upload["id"]}
    for document_id in ("0-1", upload["id"]):
        assert client.get("/api/document", params={"id": document_id}).json()["labels"] == ["birds"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("new.csv", "title,text,label\nFins,A whale,whales\n", "not in the taxonomy"),
        ("new.parquet", "text", "new.parquet"),
        ("new.pdf", "text", " new.pdf cannot be read as PDF"),
    ],
)
def test_failed_upload_changes_nothing(open_project, name, content, message):
    client = open_project(make_partly_labeled_corpus()[0])
    response = send_upload(client, name, content)
    assert response.status_code == 400 and message in response.json()["detail"]
    assert load_project_config().data.additions is None
    assert not [path for path in Path("data").rglob("*") if path.is_file()]


def test_duplicates_are_listed_and_merged_with_their_answer(open_project):
    corpus, _ = make_partly_labeled_corpus()
    corpus.loc[[40, 41], ["title", "text"]] = [TITLE, "nest beak song egg"]
    corpus.at[41, "authors"] = corpus.at[40, "authors"]
    client = open_project(corpus)
    for key, label in [("0-40", "ships"), ("0-41", "birds")]:
        client.post("/api/answers", json={"id": key, "labels": [label]})
    [group] = client.get("/api/duplicates").json()["groups"]
    assert group["has_conflict"] and {document["id"] for document in group["documents"]} == {"0-40", "0-41"}
    assert client.post("/api/duplicates/merge").json() == {"count": 1}
    [document] = client.get("/api/documents", params={"query": '"coastal birds"'}).json()["documents"]
    assert document["labels"] == ["birds"]


def test_exports_have_the_labels_and_the_predictions_of_the_app(open_project):
    corpus, true_labels = make_partly_labeled_corpus()
    client = open_project(corpus)
    exports = {
        suffix: client.get("/api/export", params={"suffix": suffix, "include_uncertain": True}).raise_for_status()
        for suffix in client.get("/api/state").json()["export_suffixes"]
    }
    table = pd.read_csv(io.BytesIO(exports[".csv"].content)).set_index("id")
    assert table["label"].count() == table["prediction"].count() == 30
    assert table["label"].fillna(table["prediction"]).to_dict() == true_labels
    assert sum("predicted: birds" in record.get("keywords", []) for record in rispy.loads(exports[".ris"].text)) == 10
    assert client.get("/api/export", params={"suffix": "/../x.csv"}).status_code == 400
