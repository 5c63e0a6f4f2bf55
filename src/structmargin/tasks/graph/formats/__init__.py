"""Files of graphs: JSON Lines, and a table of nodes with a file of edges."""
