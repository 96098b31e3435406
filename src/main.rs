//! The `eggress` command.

fn main() -> std::process::ExitCode {
    eggress::cli::main()
}
