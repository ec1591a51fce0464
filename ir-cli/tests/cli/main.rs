//! Tests of the `ir` binary. Each module gives a list of trials.

mod corpus;
mod flags;
mod foreign;
mod import;
mod objects;
mod platform;
mod reduce;
mod running;
mod selection;
mod signatures;
mod support;
mod tools;

fn main() -> std::process::ExitCode {
    let modules = [
        corpus::tests(),
        flags::tests(),
        foreign::tests(),
        import::tests(),
        objects::tests(),
        reduce::tests(),
        running::tests(),
        selection::tests(),
        signatures::tests(),
        tools::tests(),
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), modules.into_iter().flatten().collect()).exit_code()
}
