"""The first passes of the default solver for classes of sparse rows, in single precision."""
