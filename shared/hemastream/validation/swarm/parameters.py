"""The swarm's and the map's parameters, by origin."""

# As in the authors' R package DatabionicSwarm 1.3.0.
NODES_PER_BOT = 4
FIRST_MOVING_SHARE, LAST_MOVING_SHARE = 0.5, 0.05  # Of the bots, as the radius shrinks.
LAST_COVERAGE = 0.05  # The share of all nodes within the last radius.
JUMPS = 4  # The places that a moving bot tries.
WINDOW, SETTLED_SLOPE = 20, 0.01  # A radius ends when the cost is flat for this many iterations.

# As in the authors' R package GeneralizedUmatrix 1.3.1.
FEWEST_NODES, NODES_PER_SAMPLE = 4096, 8
FIRST_RADIUS, COLUMNS_PER_RADIUS = 20, 6  # Learning starts at the larger of the two radii.
HEIGHT_PERCENTILES = (1, 99)

# Ours, set by hand and not tuned on patients.
ROWS_PER_COLUMN = 0.85  # The torus is a little wider than high.
MOST_ITERATIONS = 200  # At one radius, which bounds the time.
WIDEST_BLUR = 2.5  # In nodes.
COMPONENTS = 32  # The principal components on which distances are measured.
FAINTEST_SHARE = 1e-3  # Added before the logarithm, so that an empty tile is finite.
