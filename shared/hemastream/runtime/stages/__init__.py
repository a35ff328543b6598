"""A message from its inbox, through one step of a stage, to the new state and messages."""
