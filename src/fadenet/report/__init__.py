"""What people see of results: tables, verdicts, JSON, CSV files and figures."""
