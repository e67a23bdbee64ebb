"""The state-space model: a state that moves, and a sensor at each node."""
