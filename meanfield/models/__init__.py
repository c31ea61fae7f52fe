"""Ingredients that the topics share."""
