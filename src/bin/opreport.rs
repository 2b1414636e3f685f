#[global_allocator]
static HEAP: host::HugePageHeap = host::HugePageHeap;

fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::opreport::run)
}
