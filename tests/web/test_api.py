import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from fastapi.testclient import TestClient
from synthetic_data import make_corpus
from web_project import AUTHORIZATION, LEXICAL_PARTS, TOKEN

import taxograph
from taxograph.cli.main import main
from taxograph.web.app import STATIC_DIRECTORY, create_app
from taxograph.web.prediction_service import PredictionService
from taxograph.web.security import MAX_REQUEST_BYTES

PARAMS = {"fusion.parts": LEXICAL_PARTS, "fusion.graphs": ["authors"]}


@pytest.fixture(scope="module")
def model_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("api") / "model"
    taxograph.train(make_corpus(), params=PARAMS).save(directory)
    return directory


@pytest.fixture(scope="module")
def client(model_directory):
    app = create_app(None, PredictionService(model_directory), TOKEN, ["labs.example"])
    with TestClient(app, "http://localhost:8765", headers=AUTHORIZATION) as client:
        yield client


def test_single_batched_and_concurrent_requests_match_the_predict_command(client, model_directory, tmp_path):
    documents = make_corpus(12, seed=1).drop(columns="label").to_dict("records")
    documents += [
        {"id": "empty", "title": "", "text": ""},
        {"id": "7", "text": "mast keel", "authors": "Author H1; Author H2"},
    ]
    (tmp_path / "new.json").write_text(json.dumps(documents))
    arguments = ["predict", str(model_directory), str(tmp_path / "new.json"), "-o", str(tmp_path / "out.parquet")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    expected = pd.read_parquet(tmp_path / "out.parquet").set_index("id").sort_index()

    def predict_documents(batch):
        return client.post("/api/predict", json={"documents": batch}).raise_for_status().json()["predictions"]

    with ThreadPoolExecutor(8) as executor:
        concurrent_rows = [row for [row] in executor.map(predict_documents, [[document] for document in documents])]
    for rows in (predict_documents(documents), concurrent_rows):
        assert [row["id"] for row in rows] == [document["id"] for document in documents]
        pd.testing.assert_frame_equal(pd.DataFrame(rows).set_index("id").sort_index(), expected, check_dtype=False)
    assert predict_documents([]) == []


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (b"{", "body"),
        (b"[]", "body"),
        (b"{}", "documents"),
        (b'{"documents": "text"}', "documents"),
        (b'{"documents": [{"title": "a"}, {"title": 3}]}', "documents[1].title"),
        (b'{"documents": [{"titel": "a"}]}', "documents[0]"),
        (b'{"documents": [{"text": "a", "authors": [{}]}]}', "documents[0].authors[0]"),
        (b'{"documents": [{"text": "\\ud800"}]}', "documents[0].text"),
    ],
)
def test_invalid_request_names_the_field(client, body, field):
    response = client.post("/api/predict", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 422 and response.json()["detail"].startswith(f"{field}: ")


@pytest.mark.parametrize(
    ("headers", "status_code"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer wrong"}, 401),
        ({"Host": "other.example:8765"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "http://localhost:9999"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://localhost:8765"}, 200),
        ({"Host": "[::1]:8765"}, 200),
        ({"Host": "labs.example"}, 200),
    ],
)
def test_token_host_and_origin_are_checked(client, headers, status_code):
    assert client.post("/api/predict", json={"documents": []}, headers=headers).status_code == status_code


def test_oversized_body_is_rejected_with_or_without_a_declared_length(client):
    body = b" " * (MAX_REQUEST_BYTES + 1)
    assert [client.post("/api/predict", content=content).status_code for content in (body, iter([body]))] == [413, 413]


def test_only_the_static_pages_are_public(open_project):
    client = open_project(make_corpus())
    Path("outputs/report").mkdir(parents=True)
    Path("outputs/report/index.html").write_text("report")
    assert "dvc repro" in client.post("/api/predict", json={"documents": [{"text": "wing"}]}).json()["detail"]
    report_url = client.get("/api/pipeline").json()["report_url"]
    assert TOKEN not in report_url
    del client.headers["Authorization"]
    assert client.get("/api/state", headers={"Authorization": f"Bearer {report_url.split('=')[1]}"}).status_code == 401
    for path in ["/api/state", f"/api/documents?token={TOKEN}", "/api/export?suffix=.csv", "/openapi.json", "/report"]:
        assert client.get(path).status_code == 401
    assert client.get("/static/%2e%2e/app.py").status_code == 404
    assert "sandbox" in client.get(report_url).headers["Content-Security-Policy"]
    assert "default-src 'none'; script-src 'self'" in client.get("/").headers["Content-Security-Policy"]


def test_model_alone_serves_the_api_and_its_page(client):
    assert list(client.get("/openapi.json").json()["paths"]) == ["/api/predict"]
    assert client.get("/").text == (STATIC_DIRECTORY / "api.html").read_text()
    assert client.get("/api/state").status_code == 404


def test_replaced_model_is_loaded_again(tmp_path):
    service = PredictionService(tmp_path / "model")
    corpus = make_corpus(12)
    for labels in (corpus["label"], corpus["label"].str.upper()):
        taxograph.train(corpus.assign(label=labels), "nb").save(tmp_path / "model")
        assert service.predict_documents(corpus[["title", "text"]][:1])["label"].tolist() == [labels[0]]


def test_directory_without_a_project_is_one_line(tmp_path):
    result = CliRunner().invoke(main, ["serve", str(tmp_path)])
    assert result.exit_code == 1 and "taxograph init" in result.output
