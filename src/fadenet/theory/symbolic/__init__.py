"""An algorithm's own code, run on symbols, which gives each step as a random affine map.

From the bottom up:

    sources, tally           random draws, and their moments
    polynomial, functions    numbers that are affine in the state, with such coefficients
    arrays                   NumPy's arrays of those
    data, channel            a regression's samples, and its links, as such arrays
    definitions, tracing     the executor run on them, which gives a `Step` of formulas and calls
    layers, linear           that step in order, as sparse matrices
    moments, timeline        a mean and a covariance moved through it, iteration after iteration
"""
