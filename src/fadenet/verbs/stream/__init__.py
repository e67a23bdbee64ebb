"""Running an estimator on a log's lines as they come, as a gateway does."""
