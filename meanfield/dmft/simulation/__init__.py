"""Exact training curves on finite data sets, and their average."""
