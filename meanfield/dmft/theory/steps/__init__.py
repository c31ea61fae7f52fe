"""The errors after each step of gradient descent."""
