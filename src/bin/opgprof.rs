fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::opgprof::run)
}
