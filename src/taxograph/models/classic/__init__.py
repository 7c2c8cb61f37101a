"""Naive Bayes, SVM, logistic regression, random forest and gradient boosting."""
