//! The `eggress` command.

/// A quarter of a compile's time goes to the C library's allocator. This one also serves HiGHS.
#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    eggress::cli::main()
}
