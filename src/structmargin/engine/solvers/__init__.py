"""Working sets, their QP, both solvers, the certificate and checkpoints."""
