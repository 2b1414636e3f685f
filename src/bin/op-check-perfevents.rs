fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::check_perfevents::run)
}
