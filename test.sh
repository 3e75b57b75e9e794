#!/usr/bin/env bash
# Runs every check. It needs Go, a C compiler for the race detector, and Node 20 or
# later. It installs the linter into .tools/, the npm packages into node_modules/,
# and Chromium from the system's packages unless there is one on PATH or in $CHROMIUM.
set -euo pipefail
cd "$(dirname "$0")"

lint_version=v2.15.0
lint=$PWD/.tools/$lint_version/golangci-lint

fail() {
  echo "test.sh: $*" >&2
  exit 1
}

step() {
  printf '\n[%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"
  "$@"
}

# js/integration/browser.ts looks in the same places.
has_chromium() {
  local name
  for name in ${CHROMIUM:+"$CHROMIUM"} chromium chromium-browser google-chrome; do
    [[ -n $(command -v "$name") ]] && return
  done
  return 1
}

install_chromium() {
  local root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || root=(sudo "${root[@]}")
  if [[ -n $(command -v apt-get) ]]; then
    "${root[@]}" apt-get update -qq && "${root[@]}" apt-get install -y -qq --no-install-recommends chromium
  elif [[ -n $(command -v dnf) ]]; then
    "${root[@]}" dnf install -y -q chromium
  fi
  has_chromium
}

for tool in go node npm; do
  [[ -n $(command -v $tool) ]] || fail "$tool is not on PATH; install it and run this again"
done
has_chromium || step install_chromium ||
  fail "could not install Chromium; install it or Chrome, and put it on PATH or its path in \$CHROMIUM"
[[ -x $lint ]] ||
  GOBIN=${lint%/*} step go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$lint_version
step npm ci --no-audit --no-fund

step go vet ./...
step "$lint" run
step go test -race ./...

step npm run bundle -w js -- --check
step npm run build
step npm run check
step node js/bench/size.js
step npm run test:server -w js

printf '\nAll checks passed in %d:%02d.\n' $((SECONDS / 60)) $((SECONDS % 60))
