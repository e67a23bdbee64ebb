"""The figures of predict, simulate and run.

The processes of `report.renderers` import these modules, which therefore import nothing heavy.
"""
