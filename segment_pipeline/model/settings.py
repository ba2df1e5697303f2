"""The settings of one list, which a destination, a table or an activation can state."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field, model_validator

from segment_pipeline.model.frequency import Frequency

MAX_LIFE_SPAN_DAYS = 540
NEVER_EXPIRES = 10000
"""What older tools write for a membership without an end."""


class Strict(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True):
    """A part of the config: an unknown key is an error."""

    @model_validator(mode="before")
    @classmethod
    def _empty_is_left_out(cls, data: Any) -> Any:
        """Of known keys only: YAML reads the slip `{mode:mirror}` as an unknown key with no value."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def written_as(pattern: str, form: str) -> AfterValidator:
    """Refuses text that does not match, with a message that describes the form."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {form}")
        return text

    return AfterValidator(check)


def _life_span(days: int) -> int:
    if not 1 <= days <= MAX_LIFE_SPAN_DAYS and days != NEVER_EXPIRES:
        raise ValueError(f"must be 1 to {MAX_LIFE_SPAN_DAYS} days, or {NEVER_EXPIRES} for no end")
    return days


def _upload_mode(value: Any) -> Any:
    return "audience" if _lower(value) == "audience_upload" else _lower(value)


AnyCase = BeforeValidator(_lower)
OneOrMany = BeforeValidator(_listed)
Text = Annotated[str, Field(min_length=1)]
Address = Annotated[str, written_as(r"[^@\s,;<>]+@[^@\s,;<>]+", "an email address, or several as [a, b]")]
Addresses = Annotated[tuple[Address, ...], OneOrMany]
Mode = Annotated[Literal["add", "remove", "mirror"], AnyCase]
Granted = Annotated[Literal["granted"], AnyCase]
FrequencyText = Annotated[str, AfterValidator(lambda text: Frequency.parse(text).text)]


class ListSettings(Strict, validate_by_name=True):
    list_name: Text | None = None
    mode: Mode = "add"
    identifier_type: Annotated[Literal["contact_info", "mobile_advertising_id", "crm_id"], AnyCase] = (
        "contact_info"
    )
    app_id: Text | None = None
    key_space: Annotated[Literal["ios", "android"], AnyCase] | None = None
    membership_life_span: Annotated[int, AfterValidator(_life_span)] | None = None
    create_list: bool = True
    ad_user_data_consent: Granted | None = None
    ad_personalization_consent: Granted | None = None
    max_shrink: float = Field(0.5, ge=0, le=1)
    purpose: Annotated[Literal["targeting", "exclusion"], AnyCase] = "targeting"
    opt_outs: Annotated[Literal["keep", "remove"], AnyCase] | None = None
    frequency: FrequencyText | None = None
    holdout: float = Field(0, ge=0, lt=1)
    notify: Addresses = ()
    notify_on_success: bool = False

    # Yahoo only.
    upload_mode: Annotated[
        Literal["audience", "partner_match", "taxonomy", "opt_out"], BeforeValidator(_upload_mode)
    ] = "audience"
    urn_type: Annotated[Text, AnyCase] | None = Field(
        None, validation_alias=AliasChoices("urn_type", "partner_match_urn_type", "opt_out_urn_type")
    )
    target_segment_id: Text | None = None
    gdpr: bool = True
    gdpr_mode: Annotated[Literal["oath_is_controller", "oath_is_processor"], AnyCase] | None = None
    taxonomy_dry_run: bool = False

    def stated(self) -> dict[str, Any]:
        """The list settings that were written down, as opposed to defaults."""
        return {key: getattr(self, key) for key in self.model_fields_set & ListSettings.model_fields.keys()}

    @property
    def never_expires(self) -> bool:
        return self.membership_life_span == NEVER_EXPIRES

    @property
    def keeps_opt_outs(self) -> bool:
        return self.purpose == "exclusion" and self.opt_outs == "keep"

    def list_choice(self, platform: str) -> tuple[str, str, str]:
        """The settings that, beside its name, choose a list in an account. Only Yahoo has any."""
        if platform != "yahoo":
            return "audience", "", ""
        return self.upload_mode, self.urn_type or "", self.target_segment_id or ""

    def conflicts(self) -> list[str]:
        """What is wrong with these settings once every layer of them is merged."""
        found = []
        if self.purpose == "exclusion" and self.opt_outs is None:
            found.append(
                "an exclusion list must state `opt_outs: keep` or `opt_outs: remove`, "
                "because removing someone from it shows them ads"
            )
        if self.purpose == "exclusion" and self.holdout:
            found.append("an exclusion list takes no `holdout`, because those held out would see ads")
        if self.purpose == "targeting" and self.opt_outs == "keep":
            found.append("`opt_outs: keep` needs `purpose: exclusion`")
        if self.frequency and self.membership_life_span and self.mode != "remove":
            gap = Frequency(self.frequency).longest_gap.days
            if self.membership_life_span < gap:
                found.append(
                    f"`membership_life_span` is {self.membership_life_span} days but `{self.frequency}` "
                    f"leaves up to {gap} days between runs, so members would lapse"
                )
        return found


class Source(Strict):
    table: Text | None = None
    query: Text | None = None
    files: Text | None = None
    segment: Text | None = None
    audience: Text | None = None
    format: Annotated[Literal["csv", "tsv", "jsonl", "json", "parquet", "xlsx"], AnyCase] | None = None
    encoding: Text | None = None
    read: Annotated[Literal["new", "latest", "all"], AnyCase] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = ("table", "query", "files", "segment", "audience")
        if sum(getattr(self, kind) is not None for kind in kinds) != 1:
            raise ValueError(f"needs exactly one of {', '.join(kinds)}")
        if self.files is None and (self.format or self.read or self.encoding):
            raise ValueError("`format`, `encoding` and `read` go with `files` only")
        return self


IdentifierColumn = Literal[
    "id", "email", "phone", "first_name", "last_name", "country_code", "postal_code", "mobile_id", "crm_id"
]
"""The columns that name a person in a source and in a suppression table alike."""
MemberColumn = Annotated[
    Literal[
        IdentifierColumn,
        "customer_id",
        "ad_user_data_consent",
        "ad_personalization_consent",
        "urn",
        "pxid",
    ],
    AnyCase,
]
ColumnMap = dict[MemberColumn, Annotated[tuple[Text, ...], OneOrMany]]


class Output(Strict):
    """What a file export holds."""

    columns: dict[str, str] | None = None
    strings: dict[str, str] = Field(default_factory=dict)
    hash: bool = True
