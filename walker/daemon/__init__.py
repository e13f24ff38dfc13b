"""
The services that ``twistd walker`` runs.

`service.WalkerDaemon` holds a `job.Job` for each crawl. A job reads its targets and options from a
`definition.Definition`, keeps its state in a `state.Record`, and has one `run.ActiveRun` at a time. When a run ends,
`health` sums it up and `alerts` reports it. `web` is the API and the dashboard, and `process` ties all this to twistd.
"""
