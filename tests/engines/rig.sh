# What the engines' suites share. Source it from the top of the repository.
# shellcheck shell=bash

target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
bin=${STIGMA_BIN_DIR:-$target/debug}
work=$(mktemp -d)
servers=()
trap 'kill "${servers[@]}" 2>/dev/null || true; wait; rm -rf "$work"' EXIT

# Builds the C library and the test game. With an example among the targets they get the tests' features, so that nothing
# is built twice.
build_programs() {
    cargo build --workspace --lib --bin oddities --bin stigma --example crews --quiet
}

# serve PROGRAM  starts a server on free ports, and sets $url.
serve() {
    folder=$(mktemp -d -p "$work")
    start "$1" 127.0.0.1:0
}

# restart PROGRAM  stops the newest server, and serves its universe again at the same $url.
restart() {
    kill "${servers[-1]}"
    wait "${servers[-1]}"
    unset 'servers[-1]'
    start "$1" "${url#http://}"
}

start() {
    : >"$folder/log"
    "$bin/$1" serve --listen 127.0.0.1:0 --http "$2" --data-dir "$folder/data" >"$folder/log" 2>&1 &
    servers+=($!)
    for _ in {1..600}; do
        url=$(sed -En 's/.*stigma-client-sim (http:[^ ]+) .*/\1/p' "$folder/log")
        if [ -n "$url" ]; then return; fi
        kill -0 "${servers[-1]}" || break
        sleep 0.1
    done
    cat "$folder/log" >&2
    return 1
}

# example PAGE LANGUAGE  prints the first block of that language on a page of the manual.
example() {
    awk -v fence='```'"$2" '$0 == fence { inside = 1; next } inside && $0 == "```" { exit } inside' "docs/$1"
}
