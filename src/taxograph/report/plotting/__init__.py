"""Functions from plain data to matplotlib figures. They are imported only on a miss in the figure cache."""
