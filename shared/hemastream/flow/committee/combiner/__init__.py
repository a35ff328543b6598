"""Step 3: `pooling` makes one verdict of the experts' opinions and a `forest`."""
