"""The large-size theories: state evolution by quadrature, and the effective process by sampling."""
