fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::operf::run)
}
