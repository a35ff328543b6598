"""A case's tubes as FCS files for Kaluza or FlowJo, with the report's populations as a channel."""

import numpy as np

from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.linear import linear_range, without_log_amplification
from hemastream.flow.preparation.levels import PreparedCase
from hemastream.flow.report.findings import SHOWN_POPULATIONS, shown_populations
from hemastream.flow.tube import Tube
from hemastream_schemas.reports import Report
from hemastream_schemas.tubes import Channel

_POPULATION = Channel(
    name="Population",
    label="Population",
    marker="Population",
    role="unused",
    range=2 * SHOWN_POPULATIONS,
)


def to_fcs(report: Report, prepared: PreparedCase, tube: str) -> bytes:
    """An event's value is the number of the first population that holds it, or 0 if none does.

    The other channels and the spillover matrix are as in the original.
    """
    source = as_linear(prepared.tubes[tube].source)
    numbers = np.zeros(len(source.events), np.float32)
    for number, population in reversed(
        list(enumerate(shown_populations(report.unreviewed().diagnosis), start=1))
    ):
        if population.tube == tube:
            numbers[prepared.mask(population)] = number
    channels = (*map(_making_way, source.description.channels), _POPULATION)
    labelled = Tube(
        source.description.model_copy(update={"channels": channels}),
        np.column_stack([source.events, numbers]),
    )
    keywords = {
        "CASE NUMBER": report.case_id,
        "PATIENT ID": report.patient.id if report.patient else "",
        "$ORIGINALITY": "Appended",
        "HEMASTREAM EXPORT VERSION": "1",
        "HEMASTREAM MODEL": report.model or "",
        "HEMASTREAM REPORT": report.id,
    }
    return tube_to_fcs(labelled, keywords)


def as_linear(tube: Tube) -> Tube:
    """The same tube without log amplification, which FCS files of floats cannot have."""
    channels = tuple(
        each.model_copy(
            update={"log_decades": 0, "log_offset": 1, "range": linear_range(each) * each.gain}
        )
        for each in tube.description.channels
    )
    description = tube.description.model_copy(update={"channels": channels})
    return Tube(description, without_log_amplification(tube))


def _making_way(channel: Channel) -> Channel:
    """A tube that was exported before already has a channel of that name."""
    if channel.name != _POPULATION.name:
        return channel
    return channel.model_copy(update={"name": f"Earlier {channel.name}"})
