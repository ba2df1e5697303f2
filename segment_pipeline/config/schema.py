"""The whole of segment_pipeline.yaml."""

from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from segment_pipeline.config.destinations import AnyDestination
from segment_pipeline.config.warehouse import BigQueryConfig, FilesWarehouseConfig
from segment_pipeline.model.settings import (
    Addresses,
    AnyCase,
    ColumnMap,
    IdentifierColumn,
    ListSettings,
    OneOrMany,
    Output,
    Source,
    Strict,
    Text,
    written_as,
)


def _timezone(name: str) -> str:
    try:
        return ZoneInfo("UTC" if name.upper() == "UTC" else name).key
    except (KeyError, ValueError, OSError):
        raise ValueError("must be a time zone such as UTC or Europe/London") from None


def _country(code: str) -> str:
    from phonenumbers import SUPPORTED_REGIONS

    region = {"UK": "GB"}.get(code.strip().upper(), code.strip().upper())
    if region not in SUPPORTED_REGIONS:
        raise ValueError("must be a two-letter country code such as US or GB")
    return region


def _typed(default: str | None = None) -> BeforeValidator:
    """Lower-case `type` before pydantic picks a model by it."""

    def lower(value: Any) -> Any:
        if isinstance(value, dict) and (kind := value.get("type") or default):
            return value | {"type": str(kind).strip().lower()}
        return value

    return BeforeValidator(lower)


TableName = Annotated[str, written_as(r"[^./\\]+\.[^/\\]+", "written dataset.table")]
DestinationKey = Annotated[
    str, AnyCase, written_as(r"[a-z0-9_]{1,63}", "up to 63 letters, digits and _, because it goes in labels")
]
PlainName = Annotated[str, written_as(r"\w[\w -]*", "a name of letters, digits, spaces, _ and -")]
Country = Annotated[str, AfterValidator(_country)]
ColumnNames = Annotated[tuple[Text, ...], OneOrMany]
RequestColumn = Literal[IdentifierColumn, "pxid", "request_id"]


class Identity(Strict):
    id_type: Annotated[Literal["text", "ppid", "rampid"], AnyCase] = "text"
    domain: Annotated[str, written_as(r"[A-Za-z0-9_-]{4}", "four letters or digits")] | None = None
    table: TableName | None = None
    default_country: Country | None = None
    columns: ColumnMap = Field(default_factory=dict)

    @model_validator(mode="after")
    def _domain(self) -> Self:
        if (self.id_type == "rampid") != (self.domain is not None):
            raise ValueError("`id_type: rampid` and `domain` go together")
        return self


class RequestTable(Strict):
    """A table of opt-outs or deletions. Its name alone will do where the columns have the usual names."""

    table: TableName
    columns: dict[Annotated[RequestColumn, AnyCase], ColumnNames] = Field(default_factory=dict)
    ignore_columns: ColumnNames = ()


def _as_request_table(value: Any) -> Any:
    return {"table": value} if isinstance(value, str) else value


NamedRequestTable = Annotated[
    RequestTable, BeforeValidator(_as_request_table, json_schema_input_type=TableName | RequestTable)
]


class Suppression(Strict):
    opt_outs: NamedRequestTable | None = None
    deletions: NamedRequestTable | None = None

    @property
    def tables(self) -> list[RequestTable]:
        return [each for each in (self.opt_outs, self.deletions) if each]


class Smtp(Strict):
    host: Text
    port: int = Field(587, gt=0, lt=65536)
    user: Text | None = None
    password: SecretStr | None = None


class Notifications(Strict):
    to: Addresses = ()
    sender: Text | None = None
    smtp: Smtp | None = None


class ActivationConfig(ListSettings):
    source: Source
    destination: DestinationKey
    columns: ColumnMap = Field(default_factory=dict)
    default_country: Country | None = None
    output: Output | None = None


class SegmentConfig(Strict):
    sql: Text
    labels: dict[Annotated[str, AnyCase], Annotated[str, AnyCase]] = Field(default_factory=dict)


class Config(Strict):
    organization: Text | None = None
    state: Text | None = None
    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"
    schedule_hour: int = Field(6, ge=0, le=23)
    memory_mb: int = Field(900, ge=200)
    """What bulk work may hold in memory. Beyond it, work spills to the temporary folder."""
    warehouse: Annotated[
        FilesWarehouseConfig | BigQueryConfig, Field(discriminator="type"), _typed("files")
    ] = Field(default_factory=FilesWarehouseConfig)
    identity: Identity = Field(default_factory=Identity)
    suppression: Suppression = Field(default_factory=Suppression)
    notifications: Notifications = Field(default_factory=Notifications)
    destinations: dict[DestinationKey, Annotated[AnyDestination, Field(discriminator="type"), _typed()]] = (
        Field(default_factory=dict)
    )
    tables: dict[TableName, ListSettings] = Field(default_factory=dict)
    activations: dict[PlainName, ActivationConfig] = Field(default_factory=dict)
    segments: dict[TableName, SegmentConfig] = Field(default_factory=dict)
    audiences: dict[PlainName, Text] = Field(default_factory=dict)
