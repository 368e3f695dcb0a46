"""The offline HTML report of a cohort."""
