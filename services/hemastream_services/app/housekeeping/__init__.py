"""Removing data from every place that holds it: on request, and by age."""
