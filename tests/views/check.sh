#!/bin/sh
# Installs what the HTML report's checks and browser tests need, then checks its types, its lints
# and its formatting. With --fix it formats the files first.
set -eu
cd "$(dirname "$0")/../.."
tools=tests/views
bin=$tools/node_modules/.bin
assets=crates/render/assets

# npm rewrites this file with each installation.
if [ -z "$(find $tools/node_modules/.package-lock.json -newer $tools/package-lock.json 2>/dev/null)" ]; then
    npm ci --prefix $tools --ignore-scripts
fi
mode=--check
[ "${1-}" != --fix ] || mode=--write
$bin/prettier $mode --log-level warn --print-width 100 $assets $tools/browser $tools/*.js
$bin/tsc --project $tools
$bin/eslint --config $tools/eslint.config.js --max-warnings 0 $assets $tools/browser
