"""The terms for and against a class, and the similarity of each similar document."""

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from synthetic_data import TOPICS, make_corpus

from taxograph import InputError, load, train
from taxograph.corpus.readers import as_corpus

CORPUS = make_corpus()
LEXICAL_PARAMS = {"fusion.parts": ["words"], "fusion.graphs": []}
MIXED_TEXT = "wing, nest, beak, flock, song, anchor"


@pytest.mark.parametrize("model_name", ["fusion", "svm", "nb", "rf"])
def test_topic_words_count_for_their_class_and_against_others(model_name, tmp_path):
    train(CORPUS, model_name, LEXICAL_PARAMS).save(tmp_path / "model")
    predictor = load(tmp_path / "model")
    prediction = predictor.predict([MIXED_TEXT]).iloc[0]
    assert set(prediction["terms_for"].replace(";", "").split()) <= set(TOPICS["birds"])
    assert prediction["terms_against"] == "anchor"
    [explanation] = predictor.explain_corpus(as_corpus([MIXED_TEXT]), ["ships"])
    assert [term for term, _ in explanation.terms_for] == ["anchor"]
    assert explanation.is_faithful == (model_name != "rf")


@pytest.mark.parametrize("classes", [["birds", "ships"], list(TOPICS)])
def test_contributions_sum_to_the_centered_logit_of_a_linear_model(classes):
    predictor = train(CORPUS[CORPUS["label"].isin(classes)], "logreg")
    corpus = as_corpus(make_corpus(4, seed=1))
    logits = predictor.model.compute_logits(corpus) - predictor.model.compute_logits(as_corpus(["unknownword"]))
    explanations = predictor.explain_corpus(corpus, ["birds"] * len(corpus), term_count=100)
    sums = [sum(value for _, value in item.terms_for + item.terms_against) for item in explanations]
    assert sums == pytest.approx(logits[:, 0] - logits.mean(axis=1), abs=1e-5)


def test_similarities_are_the_largest_tfidf_cosines():
    texts = CORPUS[["text", "label"]]
    vectorizer = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True)
    vectors = vectorizer.fit_transform(texts["text"])
    cosines = (vectors @ vectorizer.transform([MIXED_TEXT]).T).toarray().ravel()
    prediction = train(texts, "nb").predict([MIXED_TEXT])[["similarity", "similarity_2", "similarity_3"]]
    assert prediction.iloc[0].tolist() == pytest.approx(np.sort(cosines)[::-1][:3], abs=1e-3)


def test_unknown_class_is_rejected():
    with pytest.raises(InputError, match="no class 'fish'"):
        train(CORPUS, "nb").explain_corpus(as_corpus([MIXED_TEXT]), ["fish"])
