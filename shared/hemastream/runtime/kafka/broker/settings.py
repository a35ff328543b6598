"""The `[kafka]` settings."""

from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt, SecretStr, model_validator


class KafkaSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    brokers: str = "127.0.0.1:9092"
    """Addresses, separated by commas."""
    prefix: str = ""
    """Put before each topic and group name, so that installations can share a cluster."""
    partitions: PositiveInt = 6
    replicas: PositiveInt | None = None
    """By default 3, or as many as there are brokers."""
    retention_days: PositiveFloat = 7
    session_seconds: PositiveFloat = 10
    """How long an instance's partitions wait after it has frozen, or its machine has vanished."""
    tls: bool = False
    ca_file: Path | None = None
    certificate_file: Path | None = None
    key_file: Path | None = None
    username: str | None = None
    password: SecretStr | None = None
    sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256"] = "SCRAM-SHA-512"

    @property
    def addresses(self) -> list[str]:
        return [address.strip() for address in self.brokers.split(",")]

    def group_of(self, stage: str) -> str:
        return f"{self.prefix}hemastream-{stage}"

    @model_validator(mode="after")
    def _security_is_complete(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("give both username and password, or neither")
        if (self.ca_file or self.certificate_file) and not self.tls:
            raise ValueError("certificates are given, so set tls = true")
        return self
