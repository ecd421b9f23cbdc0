"""Coverage and area spectral efficiency, by Monte-Carlo simulation."""
