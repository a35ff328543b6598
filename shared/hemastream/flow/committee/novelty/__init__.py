"""Step 4: `checks` for cells that no training case had, or unlike the known `phenotypes`."""
