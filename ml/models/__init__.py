"""The networks. Shapes are written as B batch, S source, T target, E embedding and H hidden."""
