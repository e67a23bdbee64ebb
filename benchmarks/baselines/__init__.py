"""What a skilled user writes without fadenet."""
