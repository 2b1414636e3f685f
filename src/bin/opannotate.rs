fn main() -> std::process::ExitCode {
    oprofile::main(oprofile::opannotate::run)
}
