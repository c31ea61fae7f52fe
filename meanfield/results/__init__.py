"""Results: their base class, files, plots, comparisons and finite-size fits."""
