"""Spherical (Harish-Chandra–Itzykson–Zuber) integrals and matrix denoising."""
