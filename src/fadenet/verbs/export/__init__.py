"""Writing one estimator as C99, for microcontrollers."""
