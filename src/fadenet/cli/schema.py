"""`fadenet schema`."""

import json


def schema() -> None:
    """Print the JSON Schema of scenario files, for editors."""
    from fadenet.scenario import json_schema

    print(json.dumps(json_schema(), indent=2))
