from pathlib import Path

import pytest

from segment_pipeline.config.load import MAX_PROBLEMS, load_config, project_folder
from segment_pipeline.model.problem import UsageError

GOOGLE = "destinations:\n  ads:\n    type: google_ads\n    advertiser_id: 123-456-7890\n"


def activation(settings):
    return f"{GOOGLE}activations:\n  news: {{source: {{table: a.b}}, destination: ads, {settings}}}"


def test_the_option_outranks_the_variable_and_that_the_current_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    assert project_folder() == tmp_path
    monkeypatch.setenv("SEGMENT_PIPELINE_PROJECT", "from_variable")
    assert project_folder() == tmp_path / "from_variable"
    assert project_folder(Path("given")) == tmp_path / "given"


def test_a_folder_without_a_config_says_how_to_start(tmp_path):
    with pytest.raises(UsageError, match=r"no_project.*init"):
        load_config(tmp_path)


@pytest.mark.parametrize(
    ("text", "line", "nearest"),
    [
        ("organisation: Acme", 1, "organization"),
        ("supression:", 1, "suppression"),
        ("Timezone: UTC", 1, "timezone"),
        ("suppression:\n  optouts: a.b", 2, "opt_outs"),
        ("warehouse:\n  type: bigquery\n  project: p\n  datasets: a_sg\n  locaton: EU", 5, "location"),
        ("notifications:\n  smtp:\n    host: h\n    pasword: x", 4, "password"),
        (f"{GOOGLE}    end_point: sandbox", 5, "endpoint"),
        ("tables:\n  a_sg.b:\n    max_shrnk: 1", 3, "max_shrink"),
        (activation("listname: News"), 6, "list_name"),
        (f"{GOOGLE}activations:\n  mode:\n    destination: ads\n    source:\n      tabel: a.b", 9, "table"),
    ],
)
def test_an_unknown_key_gives_its_line_and_the_nearest_key(refusal, text, line, nearest):
    told = refusal(text)
    assert f"line {line}: " in told
    assert f"is not a known key. Did you mean `{nearest}`?" in told


def test_a_key_of_another_type_of_destination_is_not_suggested(refusal):
    told = refusal(f"{GOOGLE}    mdm_id: 1")
    assert "`mdm_id` is not a known key" in told
    assert "Did you mean `mdm_id`" not in told


def test_a_missing_space_after_a_colon_does_not_lead_to_the_real_platform(refusal):
    told = refusal("destinations:\n  ads: {type: google_ads, advertiser_id: 1, endpoint:sandbox}")
    assert "line 2: `endpoint:` runs into its value" in told


def test_mistakes_are_reported_together_up_to_a_limit(refusal):
    assert len(refusal("schedule_hour: 24\ntimezone: Mars\nstat: x").splitlines()) == 3
    assert len(refusal("".join(f"key{n}: x\n" for n in range(500))).splitlines()) == MAX_PROBLEMS


def test_enumerated_values_are_read_in_any_letter_case(load):
    config = load("""
        timezone: utc
        warehouse: {type: Files}
        identity: {id_type: PPID, default_country: uk, columns: {Email: Work Mail}}
        destinations:
          Ads: {type: Google_Ads, advertiser_id: 1, endpoint: SANDBOX, api: Google_Ads}
        activations:
          news:
            source: {files: in, format: CSV, read: Latest}
            destination: ADS
            mode: MIRROR
            frequency: Weekly_Monday
            ad_user_data_consent: GRANTED
            create_list: No
    """)
    ads, news = config.destinations["ads"], config.activations["news"]
    assert (config.timezone, config.identity.id_type, config.identity.default_country) == (
        "UTC",
        "ppid",
        "GB",
    )
    assert config.identity.columns == {"email": ("Work Mail",)}
    assert (ads.type, ads.endpoint, ads.api) == ("google_ads", "sandbox", "google_ads")
    assert (news.destination, news.mode, news.frequency) == ("ads", "mirror", "weekly_monday")
    assert (news.source.format, news.source.read) == ("csv", "latest")
    assert (news.ad_user_data_consent, news.create_list) == ("granted", False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- a list", "must hold keys and values"),
        ("destinations:\n  ads:", "`destinations.ads`: must hold keys and values"),
        ("destinations:\n  ads: {advertiser_id: 1}", "needs `type`"),
        ("destinations:\n  ads: {type: facebook}", "must be one of 'google_ads', 'dv360', 'yahoo', 'files'"),
        ("destinations:\n  ads: {type: google_ads}", "needs `advertiser_id`"),
        ("destinations:\n  ads: {type: yahoo}", "needs `mdm_id`"),
        ("destinations:\n  my-ads: {type: files, path: out}", "because it goes in labels"),
        (f"{GOOGLE}    endpoint: https://ads.example", "no https://"),
        (f"{GOOGLE}    endpoint: localhost:99999", "at most 65535"),
        (f"{GOOGLE}    endpoint: sandbx", "slip for `sandbox`"),
        (f"{GOOGLE}    endpoint: ''", "`sandbox` or host:port"),
        (f"{GOOGLE}    upload_mode: opt_out", "`yahoo` destination only"),
        ("identity: {table: identities}", "dataset.table"),
        ("identity: {id_type: rampid}", "go together"),
        ("identity: {default_country: America}", "two-letter country code"),
        ("identity: {columns: {mail: x}}", "must be 'id', 'email'"),
        ("notifications:\n  to: a@acme.example, b@acme.example", "several as [a, b]"),
        ("timezone: ../../etc/passwd", "time zone such as"),
        ("warehouse: {type: bigquery, project: p, datasets: [a_sg]}", "`state` has no default"),
        ("warehouse: {path: 'gs://bucket/tables'}", "`state` has no default"),
        ("segments: {shop.best: {sql: best.sql}}", "outside `_sg`"),
        ("tables: {shop.best: {purpose: exclusion}}", "outside `_sg`"),
        ("tables: {a_sg.b: {purpose: exclusion, holdout: 0.1}}", "takes no `holdout`"),
        (activation("mode: sync"), "must be 'add', 'remove' or 'mirror'"),
        (activation("max_shrink: 50%"), "must be a number"),
        (activation("max_shrink: nan"), "max_shrink"),
        (activation("holdout: 10"), "less than 1"),
        (activation("membership_life_span: 541"), "1 to 540"),
        (activation("membership_life_span: 5, frequency: weekly_monday"), "would lapse"),
        (activation("frequency: hourly"), "cron string"),
        (activation("frequency: 0 0 31 2 *"), "cron string"),
        (activation("ad_user_data_consent: denied"), "must be 'granted'"),
        (activation("purpose: exclusion"), "must state `opt_outs: keep`"),
        (activation("output: {hash: false}"), "`files` destination only"),
        (activation("upload_mode: opt_out"), "use `mode: remove`"),
        (activation("").replace("destination: ads", "destination: adz"), "Did you mean `ads`?"),
        (activation("").replace("table: a.b", "table: a.b, query: SELECT 1"), "exactly one of"),
        (activation("").replace("table: a.b", "audience: best"), "there is no audience best"),
        (activation("mode: mirror").replace("table: a.b", "files: in, read: new"), "would remove everyone"),
    ],
)
def test_a_wrong_value_is_refused_with_its_cause(refusal, text, cause):
    assert cause in refusal(text)


@pytest.mark.parametrize(
    "smtp",
    [
        "{host: h, password: [hunter2]}",
        "{host: h, pasword: hunter2}",
        "{host: h, password:hunter2}",
        "{host: h, password: abc,hunter2}",
        "{host: h, password: *hunter2}",
        "{host: h, password: !hunter2 }",
        "{host: h, password: !hunter2!x y}",
        "{host: h, password: @hunter2}",
        "{host: h, password: 'hunter2}",
        "{host: h, password: hunter2, password: hunter2}",
        "{host: h, port: '${SECRET}'}",
        "{password: hunter2}",
        "hunter2",
    ],
)
def test_a_refusal_never_repeats_a_secret(refusal, monkeypatch, smtp):
    monkeypatch.setenv("SECRET", "hunter2")
    assert "hunter2" not in refusal(f"notifications:\n  smtp: {smtp}")


def test_a_loaded_config_does_not_show_its_secrets(load):
    config = load("""
        notifications: {smtp: {host: h, password: hunter2}}
        destinations: {y: {type: yahoo, mdm_id: 1, client_secret: hunter2}}
    """)
    assert config.destinations["y"].client_secret.get_secret_value() == "hunter2"
    assert "hunter2" not in repr(config) + config.model_dump_json()


@pytest.mark.parametrize(
    ("endpoint", "is_loopback"),
    [
        ("localhost:9000", True),
        ("127.0.0.2:9000", True),
        ("[::1]:9000", True),
        ("localhost.acme.example:443", False),
        ("127.0.0.1.acme.example", False),
        ("192.0.2.1:9000", False),
    ],
)
def test_only_this_machine_counts_as_loopback(load, endpoint, is_loopback):
    assert load(f"{GOOGLE}    endpoint: '{endpoint}'").destinations["ads"].is_loopback is is_loopback


@pytest.mark.parametrize(
    ("text", "line", "key"),
    [
        (f"{GOOGLE}    endpoint:", 5, "destinations.ads.endpoint"),
        (f"{GOOGLE}    holdout:   # ask Sam", 5, "destinations.ads.holdout"),
        ("suppression:\n  opt_outs:\n  deletions: a.b", 2, "suppression.opt_outs"),
        ("suppression: {opt_outs: a.b, deletions: }", 1, "suppression.deletions"),
        ("identity:\n  table:", 2, "identity.table"),
        ("tables:\n  a_sg.b:\n    holdout:", 3, "tables.a_sg.b.holdout"),
        (activation("mode: "), 6, "activations.news.mode"),
    ],
)
def test_a_blank_whose_default_would_send_the_wrong_people_is_refused(refusal, text, line, key):
    assert f"line {line}: `{key}` has no value" in refusal(text)


def test_null_leaves_a_key_out_on_purpose(load):
    config = load(f"{GOOGLE}    endpoint: null\nsuppression: {{opt_outs: a.b, deletions: ~}}")
    assert config.destinations["ads"].endpoint is None
    assert (config.suppression.opt_outs.table, config.suppression.deletions) == ("a.b", None)


@pytest.mark.parametrize("text", [GOOGLE + '    endpoint: "${EMPTY}"', 'suppression: {opt_outs: "${EMPTY}"}'])
def test_an_empty_variable_does_not_leave_a_key_out(refusal, monkeypatch, text):
    monkeypatch.setenv("EMPTY", "")
    assert "bad_config" in refusal(text)
