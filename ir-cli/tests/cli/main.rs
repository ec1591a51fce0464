//! Tests of the `ir` binary. Each module gives a list of trials.

mod flags;
mod foreign;
mod objects;
mod platform;
mod reduce;
mod running;
mod signatures;
mod support;
mod tools;

fn main() -> std::process::ExitCode {
    let modules = [
        flags::tests(),
        foreign::tests(),
        objects::tests(),
        reduce::tests(),
        running::tests(),
        signatures::tests(),
        tools::tests(),
    ];
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), modules.into_iter().flatten().collect()).exit_code()
}
