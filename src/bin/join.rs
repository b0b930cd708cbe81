mod runtime;

fn main() -> std::process::ExitCode {
    mrkit::cli::run(mrkit::cli::join::main)
}
