"""The command line. Commands import what they need when called, to keep `--help` quick."""
