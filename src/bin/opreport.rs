fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::opreport::run)
}
