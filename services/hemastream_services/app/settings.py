"""All settings: from `HEMASTREAM_*` variables first, then a TOML file, then the defaults."""

import os
import re
from pathlib import Path
from tomllib import TOMLDecodeError
from typing import Literal, Self

from pydantic import (
    Field,
    PositiveFloat,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from hemastream.errors import InputError
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream_services.aipal_scorer.settings import ScoringSettings
from hemastream_services.alert_feed.settings import AlertSettings
from hemastream_services.common.section import Section
from hemastream_services.console.settings import ConsoleSettings
from hemastream_services.cytometer_export.settings import ExportSettings
from hemastream_services.lab_intake.settings import IntakeSettings
from hemastream_services.report_composer.settings import ReportSettings
from hemastream_services.tile_qc.settings import QcSettings

DEFAULT_FILE = "hemastream.toml"


class MetricsSettings(Section):
    host: str = "127.0.0.1"
    port: int | None = None
    """By default 9400 for `run`, and each service's own port for `service`."""


class RetentionSettings(Section):
    events_days: PositiveFloat | None = None
    """After this a case's events go, and its report stays. By default they are kept."""
    results_days: PositiveFloat | None = None
    """After this scores, closed alerts and reports go. By default they are kept."""


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="HEMASTREAM_",
        env_nested_delimiter="_",
        env_nested_max_split=1,
        env_ignore_empty=True,
        extra="forbid",
    )

    data_dir: Path = Path("hemastream-data")
    database_url: SecretStr | None = None
    """By default SQLite, in the data folder."""
    event_store_url: str | None = None
    """A folder or any fsspec URL. By default `events` in the data folder."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    export: ExportSettings = Field(default_factory=ExportSettings)
    qc: QcSettings = Field(default_factory=QcSettings)
    reports: ReportSettings = Field(default_factory=ReportSettings)
    intake: IntakeSettings = Field(default_factory=IntakeSettings)
    scoring: ScoringSettings = Field(default_factory=ScoringSettings)
    alerts: AlertSettings = Field(default_factory=AlertSettings)
    console: ConsoleSettings = Field(default_factory=ConsoleSettings)
    kafka: KafkaSettings = Field(default_factory=KafkaSettings)
    metrics: MetricsSettings = Field(default_factory=MetricsSettings)
    retention: RetentionSettings = Field(default_factory=RetentionSettings)

    @field_validator("database_url")
    @classmethod
    def _is_a_known_database(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not re.match(r"(sqlite|postgresql)(\+\w+)?://", url.get_secret_value()):
            raise ValueError("it must start with sqlite:// or postgresql://")
        return url

    @model_validator(mode="after")
    def _retention_outlasts_open_cases(self) -> Self:
        days = (self.retention.events_days, self.retention.results_days)
        if any(each and each < self.qc.join_days for each in days):
            raise ValueError("retention must be at least qc.join_days, or late tubes would fail")
        return self

    @model_validator(mode="after")
    def _link_alerts_to_the_console(self) -> Self:
        if "console_url" not in self.alerts.model_fields_set:
            self.alerts = self.alerts.model_copy(update={"console_url": self.console.url})
        return self

    @property
    def models_dir(self) -> Path:
        return self.data_dir / "models"

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls, _settings_file())


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        raise InputError("The settings are not valid. " + "; ".join(faults)) from None
    except TOMLDecodeError as error:
        raise InputError(f"{_settings_file()} is not valid TOML: {error}") from error
    except SettingsError as error:
        raise InputError(f"A HEMASTREAM_ variable is not valid: {error}") from error


def _settings_file() -> Path:
    named = os.environ.get("HEMASTREAM_CONFIG")
    if named and not Path(named).is_file():
        raise InputError(f"HEMASTREAM_CONFIG names {named}, which is not a file.")
    return Path(named or DEFAULT_FILE)
