"""The rows of the tables, a module for each topic. The first sentence of its docstring is its heading."""
