"""Panels for measuring the overview, which is neither developed nor tuned on them."""

from hemastream.flow.simulation.panel import EMPTY, VIABILITY, Panel

# fmt: off
HELD_BACK = {
    "held-back-a": Panel(
        dyes=("FITC", "PE", "PerCP-Cy5.5", "PE-Cy7", "APC", "APC-H7", "BV421", "V500"),
        stains={
            "1": ("Lambda", "Kappa", "CD5", "CD19", "CD10", "CD20", "CD38", "CD45"),
            "2": ("CD43", "CD23", "CD79b", "CD19", "CD200", "CD81", "CD5", "CD45"),
            "3": ("CD103", "CD25", "CD11c", "CD19", "IgM", "CD20", "CD27", "CD45"),
            "4": ("CD8", "CD16+CD56", "CD4", "CD7", "CD3", "CD14", EMPTY, "CD45"),
        },
        instrument="Simulator A", height=True,
        amplification=0.35, noise=45.0, scatter_gains=(1.25, 1.05),
        brightness={"FITC": 0.6, "PE": 1.7, "PerCP-Cy5.5": 0.7, "PE-Cy7": 1.4, "APC": 1.2,
                    "APC-H7": 0.5, "BV421": 2.2, "V500": 0.55},
    ),
    "held-back-b": Panel(
        dyes=("BV421", "BV510", "BV605", "BV711", "BV786", "FITC", "PE", "PE-CF594", "PE-Cy7",
              "APC", "APC-R700", "APC-H7"),
        stains={
            "1": ("CD10", VIABILITY, "CD5", "CD38", "CD19", "CD20", "Lambda", "CD23", "CD200",
                  "Kappa", "CD3", "CD45"),
            "2": ("CD25", "CD4", "CD11c", "CD8", "CD19", "FMC7", "CD103", "CD56", "CD22",
                  "CD79b", "CD3", "CD45"),
        },
        instrument="Simulator B", doublets=(0.005, 0.03),
        range=2**22, amplification=6.0, noise=380.0, scatter_gains=(0.7, 0.6),
        brightness={"BV421": 2.5, "BV510": 0.8, "BV605": 1.1, "BV711": 1.4, "FITC": 0.6,
                    "PE": 1.2, "PE-CF594": 1.5, "PE-Cy7": 1.8, "APC": 0.8, "APC-H7": 0.6},
    ),
}
# fmt: on
