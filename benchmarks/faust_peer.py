"""A plain Faust agent that calls the study's scikit-learn models on each message."""

import asyncio
import time

import faust
import numpy as np
import orjson
from aiokafka import AIOKafkaProducer
from threadpoolctl import threadpool_limits

from benchmarks.lab_peer import StudyGate, features_of
from hemastream.labs.simulation import simulate_patients

MESSAGES = 400


async def results_per_second(broker, folder):
    """Counted from its first message, so that start-up is free. It stores nothing."""
    async with AIOKafkaProducer(bootstrap_servers=broker) as producer:
        for row in features_of(simulate_patients(MESSAGES, seed=931)):
            await producer.send_and_wait("peer-in", orjson.dumps(row.tolist()))
    app = faust.App(
        "peer",
        broker=f"kafka://{broker}",
        web_enabled=False,
        datadir=folder / "peer",
        loop=asyncio.get_running_loop(),
    )
    scores, gate, moments = app.topic("peer-out"), StudyGate(), []

    @app.agent(app.topic("peer-in"))
    async def score(stream):
        async for row in stream:
            await scores.send(value=[float(each[0]) for _, each in gate(np.array([row]))])
            moments.append(time.perf_counter())

    await app.start()
    with threadpool_limits(1):  # Thread pools only slow it down on single rows.
        while len(moments) < MESSAGES:
            await asyncio.sleep(0.1)
    await app.stop()
    return (MESSAGES - 1) / (moments[-1] - moments[0])
