"""A user's own formula for the error: its values, the verdict on it, and how both are shown."""
