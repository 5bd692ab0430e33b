//! The `picodelta` command. It uses only the library's public API.

#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic, clippy::unreachable)]

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
