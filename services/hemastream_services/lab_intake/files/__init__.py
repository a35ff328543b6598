"""Files of results, from the watched `folder` or from `importing` at the command line."""
