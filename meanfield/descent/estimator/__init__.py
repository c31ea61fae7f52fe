"""Decoupled descent on data of unknown covariance. Only the classifier itself needs scikit-learn."""
