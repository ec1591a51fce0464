//! `--reduce`.

use libtest_mimic::Trial;

use crate::support::{Scratch, in_workspace, ir, outcome, stdout, tests};

pub fn tests() -> Vec<Trial> {
    tests![keeps_the_failure, needs_a_command_that_fails]
}

const PROGRAM: &str = "
func unused(): void {
	l_1 = START(l_2);
	l_2 = RETURN(l_1);
}
func main(int32_t): int32_t {
	int32_t zero = 0;
	int32_t three = 3;
	l_1 = START(l_2);
	int32_t argc = PARAM(l_1, \"argc\", 1);
	int32_t product = MUL(argc, three);
	int32_t quotient = DIV(product, zero);
	int32_t result = XOR(quotient, product);
	l_2 = RETURN(l_1, result);
}
";

fn keeps_the_failure() {
    let scratch = Scratch::new();
    let (large, small) = (scratch.file("large.ir", PROGRAM), scratch.path("small.ir"));
    stdout(ir().arg(&large).arg("-o").arg(&small).arg("--reduce").arg(ir().get_program()).args(["{}", "--interpret"]));
    let text = std::fs::read_to_string(&small).unwrap();
    assert!(text.contains("DIV") && !["MUL", "XOR", "unused"].iter().any(|gone| text.contains(gone)), "{text}");
    assert!(outcome(ir().arg(&small).arg("--interpret")).stderr.contains("division by zero"));
}

fn needs_a_command_that_fails() {
    let refusal = |command: &[&std::ffi::OsStr]| {
        let outcome = outcome(ir().arg(in_workspace("examples/mandelbrot.ir")).arg("--reduce").args(command));
        assert_eq!((outcome.status, &*outcome.stdout), (Some(1), ""));
        outcome.stderr
    };
    assert!(refusal(&[]).contains("needs a command"));
    assert!(refusal(&["no-such-command".as_ref()]).contains("cannot run no-such-command"));
    assert!(refusal(&[ir().get_program()]).contains("does not fail"));
}
