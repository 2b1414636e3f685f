fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::ocount::run)
}
