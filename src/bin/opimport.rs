fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::opimport::run)
}
