"""The Databionic swarm (Thrun and Ultsch 2021): a projection, its landscape and its clusters."""

from hemastream.validation.swarm.clustering import Structure, cluster
from hemastream.validation.swarm.pswarm import Projection, project
from hemastream.validation.swarm.umatrix import u_matrix

__all__ = ["Projection", "Structure", "cluster", "project", "u_matrix"]
