"""From scores of nodes and edges to the best labelling of a graph, and an upper bound on its score.

`plan.Plan` prepares graphs once, and `labelling.best_labellings` searches them under any scores.
"""
