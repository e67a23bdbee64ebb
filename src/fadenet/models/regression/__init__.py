"""The regression model d = u·w + v, on which adaptive networks are studied."""
