#!/usr/bin/env bash
# Write requirements.lock, with uv. Pins that still fit pyproject.toml stay, unless --upgrade is given.
set -euo pipefail
cd "$(dirname "$0")/.."
uv pip compile pyproject.toml --universal --python-version 3.11 --extra dev --extra cuda \
    --no-annotate --custom-compile-command scripts/lock.sh --quiet --output-file requirements.lock "$@"
