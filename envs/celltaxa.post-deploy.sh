#!/usr/bin/env bash
# Install celltaxa from where the workflow came from, which workflow/planning/package.py works out.
set -euo pipefail

if [[ -d "${CELLTAXA_SOURCE:-}" ]]; then
    python -m pip install --no-deps --editable "$CELLTAXA_SOURCE"
elif [[ -n "${CELLTAXA_SOURCE:-}" ]]; then
    python -m pip install --no-deps "$CELLTAXA_SOURCE"
fi
# With no source, the workflow is that of an installed package. Scripts then import that package,
# since Snakemake puts its own import path after the environment's.
