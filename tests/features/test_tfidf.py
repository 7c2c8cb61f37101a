"""Tokenization, n-gram extraction and TF-IDF weighting."""

import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from taxograph.features.analyzer import TermAnalyzer
from taxograph.features.tfidf import Tfidf, count_terms, keep_top_k_per_row
from taxograph.features.tokenization import tokenize_as_textgcn, tokenize_text

DOCUMENTS = st.lists(st.lists(st.sampled_from("abcdefg"), max_size=9), min_size=1, max_size=8)


@given(DOCUMENTS.filter(any), DOCUMENTS)
def test_tfidf_matches_scikit_learn(training_documents, query_documents):
    tfidf = Tfidf.fit(count_terms(training_documents), max_terms=100)
    reference = TfidfVectorizer(analyzer=list, sublinear_tf=True, vocabulary=tfidf.terms).fit(training_documents)
    actual = tfidf.transform(count_terms(query_documents)).toarray()
    assert actual == pytest.approx(reference.transform(query_documents).toarray(), abs=1e-6)


@pytest.mark.parametrize(("unit", "reference_analyzer"), [("words", "word"), ("characters", "char_wb")])
def test_ngram_counts_match_scikit_learn(unit, reference_analyzer):
    titles = ["wing hull wing hull sail", "comet", ""]
    counts = TermAnalyzer("title", unit, (1, 2, 3)).count_terms(pd.DataFrame({"title": titles}))
    reference = CountVectorizer(analyzer=reference_analyzer, ngram_range=(1, 3)).fit(titles)
    terms = reference.get_feature_names_out().tolist()
    assert sorted(counts.terms) == terms
    assert (counts.reindex_terms(terms) != reference.transform(titles)).nnz == 0


def test_keep_top_k_per_row_keeps_the_largest_entries():
    matrix = sp.csr_array([[1.0, 4, 2, 3], [0, 5, 0, 0], [0, 0, 0, 0]])
    assert keep_top_k_per_row(matrix, 2).toarray().tolist() == [[0, 4, 0, 3], [0, 5, 0, 0], [0, 0, 0, 0]]


def test_tokenizer_preserves_accents_and_non_latin_scripts():
    assert tokenize_text("Cafe\u0301 GPT-4, Привет हिन्दी") == ["café", "gpt", "4", "привет", "हिन्दी"]


def test_tokenizer_splits_unsegmented_scripts_into_bigrams():
    assert tokenize_text("语言模型とAI 猫") == ["语言", "言模", "模型", "型と", "ai", "猫"]


def test_textgcn_tokenizer_removes_non_ascii_letters_and_separates_punctuation():
    assert tokenize_as_textgcn("It's (né) done?") == ["it", "'s", r"\(", "n", r"\)", "done", r"\?"]
