"""Flow cytometry and blood-test decision support, as a library."""
