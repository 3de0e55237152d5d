"""The table reader, atomic writes, and the logs and failures of workflow jobs."""
