"""The numbers of the search for excess blasts. Stains are in decades, shares of the leucocytes."""

FEWEST_CELLS = 25
"""A population needs this many sampled cells."""
MOST_PROGENITORS = 0.03
"""With CD34 or CD117. Normal marrow has up to about 2%."""
MOST_IN_GATE = 0.04
"""Unexplained cells in the blast gate: just under the 5% at which marrow blasts are in excess."""
MOST_B_PRECURSORS = 0.02
"""With a phenotype that haematogones do not have."""
MOST_HAEMATOGONES = 0.25
"""Recovering marrow seldom has more, and 25% is what protocols call lymphoblastic leukaemia."""
MOST_BYSTANDERS = 0.04
"""Basophils, plasmacytoid dendritic cells and plasma cells. More would be a disease of its own."""
MOST_PROMYELOCYTES = 0.15
"""Granular cells with CD117. Normal marrow has up to about 5%."""
MOST_WITHOUT_LINEAGE = 0.3
"""Cells in the lymphocyte gate with no lymphocyte's marker. NK cells may be among them."""

STAINED = 0.7
CLEARLY_STAINED = 1.2
"""Above the negative lymphocytes. Granular cells glow more by themselves."""
BRIGHT = {"CD123": 1.6, "CD38": 2.5}
"""Above the negative cells, on basophils and dendritic cells, and on plasma cells."""
SMALLEST_FORWARD = 0.8
"""Times the lymphocytes'. Dying cells and erythroblasts are smaller."""
DIM_CD45 = 0.3
"""Below the lymphocytes: half as bright."""
HIGHEST_SIDE = 3.0
"""Times the lymphocytes'. Cells above this are granular."""
NEAR_MATURE = 0.2
"""Cells within this of the dimmest mature B cells, and far fewer, are their tail."""

# Haematogones: McKenna et al., Blood 2001;98:2498 describes the pattern. The limits are ours.
HAEMATOGONE_CD38 = 1.5
"""Above the negative cells, where no monocytes show the level that they must at least reach."""
HAEMATOGONE_CD45 = 1.15
"""At most this far below the lymphocytes."""
HAEMATOGONE_FORWARD = 1.1
"""Times the lymphocytes'. Most haematogones are small cells. Checked on simulated ones only."""
