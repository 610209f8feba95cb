// The allocator of glibc starts fastest and touches the fewest pages. That of musl is slow.
#[cfg(target_env = "musl")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    trueup::cli::main()
}
