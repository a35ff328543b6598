"""The committee's parameters, each with its origin and meaning. SD is standard deviation.

`paper` is the FlowXAI preprint. `judged` is by judgement, not measured: the value was chosen with
simulated cases and two public cohorts in view, and only the method as a whole was then tested.
After changing one marked `compiled`, delete numba's cache, which does not notice the change.
"""

# Parent gate
GATE_CASES_PER_CLASS = 40  # judged: cases of each class that it is learned from
GATE_RARE_CLASS = 5  # judged: classes with fewer clones are taken together
GATE_FEWEST_CLONES = 3  # judged: clones that those classes need between them
GATE_CLONE_EXCESS = 0.01  # judged: unexpected share of events that makes a clone
GATE_STRAYS = 0.1  # judged: part of a clone, and of a class, that may lie past each edge
GATE_MOST_CUTS = 3  # judged: cuts in one gate
GATE_CLONES_PER_CUT = 15  # judged: clones needed for each cut after the first
CUT_MOST_KEPT = 0.85  # judged: part of the controls' events that a useful cut keeps
BACKBONE_GATE_MOST_KEPT = 0.12  # judged: likewise a gate on markers that all tubes have
GATE_MOST_KEPT = 0.3  # judged: likewise any other gate
GATE_WIDENING = 1.12  # judged: a cut moves out until it keeps this many times the events
GATE_WIDEST_MARGIN = 50  # judged: but by no more levels than this

# ALPODS trees
TREE_DEPTH = 6  # judged, as the paper gives none; stored models depend on it (compiled)
BIN_WIDTH = 4  # judged: levels between possible thresholds (compiled)
POOLED_EVENTS = 24_000  # judged: events that a tree is grown on
SMALLEST_NODE = 0.004  # judged, as the paper gives none: part of the pooled events
PURE_NODE = 0.995  # judged: a node with this part from one group is not split

# Populations
MOST_CLASS_TREES = 8  # judged: diseases that get a tree against the controls
RESOLUTION_EVENTS = 3  # judged: so few events of a usual tube tell nothing
FINEST_RESOLUTION = 1e-4  # judged: nor does this share of any tube
CONTROLS_RANGE = (0.025, 0.975)  # convention: the central 95% reference interval
ADDED_SPREAD = 0.012  # judged: added to the controls' SD of arcsin(sqrt(share))
SURPLUS_POWER = 6  # judged: favours cells that all trees find surplus (compiled)
USUAL_SDS_OF_PARENT = 1  # judged: SDs above the controls at which an excess starts
USUAL_SDS_OF_EVENTS = 3  # judged: likewise for a share of all events
SDS_TO_FULL_EXCESS = 4  # judged: further SDs at which the excess reaches 1
PHENOTYPE_LEVELS = range(16, 256, 28)  # judged: reference levels, from negative to bright
PHENOTYPE_WIDTH = 20  # judged: SD of the bell curve around each, in levels
GAIN_SD_ARCSINH = 0.15  # judged: SD of the log gain by which training varies a stain
GAIN_SD_LINEAR = 0.045  # judged: likewise a marker on a linear scale

# Experts
MOST_POPULATIONS = {"excess": 24, "share": 12}  # judged: kept for each contrast
COPY_CORRELATION = 0.97  # judged: populations that correlate more are copies
RIDGE_PENALTY = {"excess": 0.5, "share": 0.3, "phenotype": 0.8}  # judged: by kind of feature

# Combiner
FOLDS = 4  # judged: of the cross-validation that gives it opinions on unseen cases
FOREST_TREES = 80  # judged
FOREST_FLOOR = 0.01  # judged: added to the forest's probabilities before the logarithm
POOL_FLOOR = 1e-4  # judged: likewise to the pooled experts'
WEIGHT_PENALTY = 4.0  # judged: draws a pool's weights towards equality
BIAS_PENALTY = 2.0  # judged: draws its biases towards the prior

# Unexpected populations
DENSITY_GRID = 12  # judged: bins for each marker; stored models depend on it
DENSITY_WINDOW = 3  # judged: bins along a window's side; stored models depend on it
DENSITY_MARGIN = 1.75  # judged: this many times the fullest reference case is expected
UNEXPECTED_OF_EVENTS = 0.004  # judged: smallest excess, as a share of all events
UNEXPECTED_OF_GATE = 0.015  # judged: or as a share of the parent gate
UNEXPECTED_EVENTS = 15  # judged: and as a count
CONTROLS_PER_OUTLIER = 100  # judged: one control in so many may be mislabelled

# Novelty
SPLIT_QUANTILE = 0.98  # judged: part of the controls whose splits count as usual
SPLIT_LOWEST_LIMIT = 10  # judged: a split within so many SDs is always usual
CLONE_OF_GATE = 0.1  # judged: excess in the parent gate that overrules a normal call
CLONE_OF_EVENTS = 0.005  # judged: if it is also this share of all events
CLONE_FROM_EDGE = 16  # judged: and this many levels from the gate's edge
CLASS_SMALLEST_SD = 6.0  # judged: of a class's phenotype, in levels
CLASS_BORROWED_CASES = 4  # judged: weight of all classes' variance in each one's
CLASS_QUANTILE = 0.97  # judged: part of the abnormal cases that count as like their class

# Trust
VOTES_FOR_PROBABLE = 0.8  # paper: the majority of L1 votes that is `probable`
CONFIDENT_FROM = 0.98  # judged: lowest probability of a `confident` call
CONFIDENT_ERRORS = 0.005  # judged: part of such out-of-fold calls that may be wrong
CONFIDENT_CALLS = 50  # judged: such calls needed in all
CONFIDENT_IN_CLASS = 5  # judged: and right ones in the class
PROBABLE_FROM = 0.7  # judged: this and the next three are the same for `probable`
PROBABLE_ERRORS = 0.1  # judged
PROBABLE_CALLS = 8  # judged
PROBABLE_IN_CLASS = 2  # judged
PROBABLY_NORMAL_FROM = 0.9  # judged: further tests correct a subtype, but none follows a normal

# Suspect labels
DOUBTFUL_BELOW = 0.05  # judged: probability of a label that sets its case aside for a second look
SECOND_LOOK_FROM = 0.01  # judged: part of the cases that must be doubtful to train again
SUSPECT_BELOW = 0.02  # judged: probability of a suspect label; what `confident` leaves to others
EXCUSED_OF_ALL = 0.1  # judged: with more suspects than this part of the cases, none is excused
EXCUSED_OF_CLASS = 0.3  # judged: likewise among the cases with one label
EXCUSED_OF_CONFUSION = 0.15  # judged: likewise for those of them that were called one class
FEWEST_SLIPS = 3  # judged: other suspects needed to excuse any disease that was called normal
MISSED_PER_SLIP = 3  # judged: and such diseases may be this many times what the others predict

# Screening first
FEWEST_TUBE_CONTROLS = 12  # judged: controls that a further tube needs to help in detection
STAND_INS = 24  # judged: blends that take the place of its controls otherwise
CASES_IN_STAND_IN = 24  # judged: cases in each blend

# Explanation
MOST_SHOWN = 5  # judged: populations in an explanation
SMALLEST_SHOWN = 0.03  # judged: weight, as a part of the first population's
SAME_CELLS = 0.5  # judged: populations that overlap this much are shown as one
EXPLAINED_MARGIN = 2  # judged: the controls account for this many times their upper limit
