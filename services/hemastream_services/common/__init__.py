"""What every service is given: a base for its settings, resources, removal, MLLP framing."""
