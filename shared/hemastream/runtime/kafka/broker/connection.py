"""Reaching the brokers, with TLS and SASL as configured."""

import asyncio
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import KafkaError

from hemastream.errors import InputError, UnavailableError
from hemastream.runtime.kafka.broker.settings import KafkaSettings

TIMEOUT_SECONDS = 20
QUESTION_SECONDS = 5
"""For a small question that can be put to another broker, should one have fallen silent."""


def tls_context(settings: KafkaSettings) -> ssl.SSLContext | None:
    if not settings.tls:
        return None
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.certificate_file:
            context.load_cert_chain(settings.certificate_file, settings.key_file)
    except OSError as error:
        raise InputError(f"The Kafka certificates cannot be loaded: {error}") from error
    return context


@asynccontextmanager
async def connected(
    client_type: Any, settings: KafkaSettings, seconds: int = TIMEOUT_SECONDS, **options: Any
) -> AsyncIterator[Any]:
    """An aiokafka producer, consumer or admin client, started and later closed."""
    transport = "SSL" if settings.tls else "PLAINTEXT"
    if settings.password:
        options |= {
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.username,
            "sasl_plain_password": settings.password.get_secret_value(),
        }
    client = client_type(
        bootstrap_servers=await answering_addresses(settings),
        request_timeout_ms=seconds * 1000,
        security_protocol=f"SASL_{transport}" if settings.password else transport,
        ssl_context=tls_context(settings),
        **options,
    )
    try:
        await client.start()
        yield client
    except (KafkaError, TimeoutError) as error:
        raise UnavailableError(
            f"Kafka at {settings.brokers} cannot be reached, or refused the connection "
            f"({type(error).__name__})."
        ) from error
    finally:
        # A producer would wait for ever to flush to a broker that is gone.
        with suppress(Exception):
            await asyncio.wait_for(client.stop() if hasattr(client, "stop") else client.close(), 5)


async def answering_addresses(settings: KafkaSettings) -> list[str]:
    """The first to answer, or all of them if none does.

    A new client tries its addresses one by one, and waits out its timeout on a silent broker.
    """

    async def ask(address: str) -> str:
        alone = settings.model_copy(update={"brokers": address})
        async with connected(AIOKafkaAdminClient, alone, QUESTION_SECONDS):
            return address

    if len(settings.addresses) > 1:
        questions = [asyncio.create_task(ask(address)) for address in settings.addresses]
        try:
            for answer in asyncio.as_completed(questions):
                with suppress(UnavailableError):
                    return [await answer]
        finally:
            await asyncio.wait(questions, timeout=0.5)  # So that those who answer close properly.
            for question in questions:
                question.cancel()
            await asyncio.gather(*questions, return_exceptions=True)
    return settings.addresses


async def any_broker_answers(admin: Any) -> bool:
    """It also renews the client's list of brokers, from which a dead one soon drops out."""
    return bool(await admin._client.force_metadata_update())
