fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::ophelp::run)
}
