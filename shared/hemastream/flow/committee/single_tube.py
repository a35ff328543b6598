"""How a case is judged when it has one tube only, as a screened one has."""

from hemastream.arrays import Floats, Integers
from hemastream.flow.committee.combiner.pooling import Combiner, Pool, learn_pools, pooled
from hemastream.flow.committee.experts.expert_set import Opinions
from hemastream.flow.committee.trust import TrustRule
from hemastream_schemas.base import Record


class SingleTube(Record):
    """Weights and limits of trust, learned from one tube's opinions on cases of every kind."""

    detection: Pool
    subtype: Pool
    trust: TrustRule

    @classmethod
    def learn(cls, opinions: Opinions, classes: Integers) -> tuple["SingleTube", Floats]:
        """Also gives every case's probabilities. A class of -1 is not learned from."""
        detection, subtype = learn_pools(opinions, classes)
        probabilities = pooled(detection, subtype, opinions)
        trust = TrustRule.learn(probabilities, classes)
        return cls(detection=detection, subtype=subtype, trust=trust), probabilities

    def applied_to(self, combiner: Combiner) -> Combiner:
        return combiner.model_copy(update={"detection": self.detection, "subtype": self.subtype})
