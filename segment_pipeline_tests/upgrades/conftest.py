from segment_pipeline_tests.upgrades.saved_projects import harmed_shop, tidy_shop  # noqa: F401
