"""A model that predicts quantiles."""
