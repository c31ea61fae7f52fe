"""The replica-symmetric theory of several hidden layers."""
