"""The large-size theory. Its kernels work in the natural units of `problem.Problem`."""
