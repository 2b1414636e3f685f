fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::optop::run)
}
