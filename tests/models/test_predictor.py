"""`train`, `Filer.predict`, `review` and the example index."""

import pandas as pd
import pytest
from synthetic_data import make_corpus

from taxograph import InputError, review, train
from taxograph.corpus.label_matrix import LabelMatrix
from taxograph.corpus.schema import sort_by_content_hash
from taxograph.feature_store import FeatureStore
from taxograph.inference.example_index import ExampleIndex

CORPUS = make_corpus()
NEW_DOCUMENTS = make_corpus(12, seed=1).drop(columns="label")


def test_predict_applies_the_column_names_used_in_training():
    renamed_corpus = CORPUS.rename(columns={"text": "Blurb", "label": "Theme"})
    filer = train(renamed_corpus, "nb", {"data.columns": {"text": "Blurb", "label": "Theme"}})
    assert filer.predict(NEW_DOCUMENTS.rename(columns={"text": "Blurb"})).equals(filer.predict(NEW_DOCUMENTS))


def test_train_requires_two_classes():
    with pytest.raises(InputError, match="Label a second class"):
        train(CORPUS.assign(label="birds"), "nb")


def test_train_warns_about_few_labels(caplog):
    train(CORPUS[:9], "nb")
    assert "With 9 labels" in caplog.text


def test_misspelled_settings_are_rejected():
    params = {"data.colums": {"text": "Blurb"}}
    message = r"Did you mean 'data\.columns'"
    filer = train(CORPUS, "nb")
    with pytest.raises(InputError, match=message):
        train(CORPUS, "nb", params)
    with pytest.raises(InputError, match=message):
        filer.predict(NEW_DOCUMENTS, params)
    with pytest.raises(InputError, match=message):
        filer.predict_batches(NEW_DOCUMENTS, params)
    with pytest.raises(InputError, match=message):
        review(filer, CORPUS, params)


def test_each_duplicate_cites_the_other_copies_and_not_itself():
    copy_ids = {"copy a", "copy b", "copy c"}
    copies = CORPUS.iloc[[0, 0, 0]].assign(id=sorted(copy_ids))
    corpus = pd.concat([CORPUS[1:], copies], ignore_index=True)
    predictions = train(corpus, "nb").predict(copies)
    for row in predictions.itertuples():
        assert {row.similar_id, row.similar_id_2} == copy_ids - {row.id}
        assert row.similar_id_3 not in {*copy_ids, ""}


def test_every_example_with_the_same_id_and_content_is_excluded():
    corpus = sort_by_content_hash(pd.concat([CORPUS, CORPUS[:1], CORPUS[:1]]))
    index = ExampleIndex.from_feature_store(FeatureStore(corpus), LabelMatrix.from_strings(corpus["label"]), "words")
    example_indices, similarities = index.find_nearest_examples(CORPUS[:2], 3)
    assert (similarities > 0).all()
    assert CORPUS["id"][0] not in index.ids[example_indices[0]]
    assert CORPUS["id"][1] not in index.ids[example_indices[1]]


def test_an_example_with_the_same_id_and_different_content_is_cited():
    edited = CORPUS[:1].assign(text=CORPUS["text"][0] + " study")
    assert train(CORPUS, "nb").predict(edited)["similar_id"].tolist() == edited["id"].tolist()
