fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::oprofiled::run)
}
