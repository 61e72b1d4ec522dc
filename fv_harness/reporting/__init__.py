"""Runs, from lm-eval's logs or a file of predictions, and what is made from them: scores, submissions and reports."""
