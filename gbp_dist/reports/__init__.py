"""Verdicts in words, figures, and the HTML pages that hold both."""
