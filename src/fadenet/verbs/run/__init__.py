"""`run`: theory beside simulation. `predict` and `simulate` share its tables and figures."""
