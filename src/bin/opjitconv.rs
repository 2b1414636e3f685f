fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::opjitconv::run)
}
