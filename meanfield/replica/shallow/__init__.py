"""The replica-symmetric theory of one hidden layer."""
