fn main() -> std::process::ExitCode {
    clstress::main()
}
