"""The cases by name. Each one's docstring is its heading."""

from benchmarks.cases import dagster, placeholders, profiles, segments, sources, uploads

CASES = {
    case.__name__: case
    for case in (
        uploads.emails,
        uploads.contacts,
        uploads.small,
        uploads.platforms,
        segments.segment,
        segments.destinations,
        segments.suppression,
        placeholders.shared_phone,
        profiles.wide,
        profiles.audiences,
        sources.files,
        sources.bigquery,
        dagster.dagster,
        dagster.tables,
    )
}
