"""What is made from lm-eval's logs: submissions, statistics and reports."""
