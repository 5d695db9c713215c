"""Graph input: edge parsing, the adjacency structure and random walks."""
