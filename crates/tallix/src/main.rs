//! The `tallix` command.

/// Large buffers come and go every round, and this allocator reuses them without page faults.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    tallix::main(std::env::args_os().take(1).collect(), std::env::args_os().skip(1)).into()
}
