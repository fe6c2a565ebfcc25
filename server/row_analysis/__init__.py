"""Proving that a graph treats each row of a batch on its own, so that calls may be stacked.

The proof follows shapes through the graph, with the number of rows as a symbol (`facts`). An operator's
rule gives its outputs' shapes, or raises `NotBatchable` if it might mix rows. So does having no rule.
"""

from graphferry.server.row_analysis.analysis import analyse, why_not_independent

__all__ = ["analyse", "why_not_independent"]
