fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::opcontrol::run)
}
