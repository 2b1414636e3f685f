fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::oparchive::run)
}
