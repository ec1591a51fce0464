//! The file tests: one for each `.ir` file in this folder. `BLESS=1 cargo test -p ir-opt --test files` rewrites
//! what they expect.
//!
//! A file starts with directives, in comments:
//!
//! - `pass: NAME` names the pass under test, which must change the output. With `spared by: NAME` it must not.
//! - `level: N` sets the level, 2 by default.
//! - `call: FUNCTION ARGUMENT...` runs a function in the interpreter. The input and its optimized form must agree.
//!
//! The expected output follows the line `// Expected:`: each function, or for `gcm` and `layout` its schedule, and the
//! result of each call.

use std::error::Error;
use std::fmt::Write;
use std::path::Path;

use ir_core::machine::Schedule;
use ir_core::{Body, Copier, Module, Node, Rewrite, Sweep, Symbol, Value, Verifier};
use ir_interp::{Interpreter, Options};
use ir_opt::{Job, Legalizer, Optimizer, Passes, Scheduler};
use ir_x64::{Features, X64};
use libtest_mimic::{Arguments, Trial};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const MARKER: &str = "// Expected:\n";

fn main() -> Result<()> {
    let mut trials = Vec::new();
    for entry in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/files").read_dir()? {
        let path = entry?.path();
        if let Some(name) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".ir")) {
            // The files have 64-bit pointers, and the interpreter takes only the host's.
            let is_ignored = cfg!(target_pointer_width = "32");
            trials.push(Trial::test(name.to_owned(), move || Ok(check(&path)?)).with_ignored_flag(is_ignored));
        }
    }
    trials.sort_by(|a, b| a.name().cmp(b.name()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}

fn check(path: &Path) -> Result<()> {
    let file = std::fs::read_to_string(path)?.replace("\r\n", "\n");
    let input = file.split(MARKER).next().unwrap_or_default();
    let directives =
        |name: &'static str| input.lines().filter_map(move |line| line.strip_prefix("// ")?.strip_prefix(name));
    let module = ir_text::parse(input)?;
    let (name, must_matter) = match (directives("pass: ").next(), directives("spared by: ").next()) {
        (Some(name), None) => (name, true),
        (None, Some(name)) => (name, false),
        _ => return Err("the file must name one pass".into()),
    };
    let pass = Passes::named(name).ok_or("no pass has that name")?;
    let passes = Passes::for_level(directives("level: ").next().map_or(Ok(2), str::parse)?) | pass;

    let bodies = optimize(&module, passes, pass)?;
    let mut output = describe(&module, &bodies, passes, pass);
    let without = describe(&module, &optimize(&module, passes - pass, pass)?, passes - pass, pass);
    if (output != without) != must_matter {
        return Err(format!("with `{name}`:\n{output}\nwithout:\n{without}").into());
    }
    for call in directives("call: ") {
        let (before, after) = (run(&module, &[], call)?, run(&module, &bodies, call)?);
        if before != after {
            return Err(format!("`{call}` gives {before:?}, but {after:?} once optimized").into());
        }
        writeln!(output, "{call} gives {before:?}")?;
    }

    let comments: String = output.lines().map(|line| format!("// {line}").trim_end().to_owned() + "\n").collect();
    let blessed = format!("{input}{MARKER}{comments}");
    if std::env::var_os("BLESS").is_some() {
        std::fs::write(path, blessed)?;
    } else if blessed != file {
        return Err(similar::TextDiff::from_lines(&file, &blessed).unified_diff().to_string().into());
    }
    Ok(())
}

fn optimize(module: &Module, passes: Passes, tested: Passes) -> Result<Vec<(Symbol, Body)>> {
    // Only vectorizing asks the target, which is x86-64 without extensions.
    let legalizer =
        Legalizer::new(&X64::new("x86_64-unknown-linux-gnu".parse().map_err(|_| "no triple")?, Features::empty())?);
    let expansions = (tested == Passes::VECTORIZING).then(|| legalizer.rewrite());
    let optimize = |(symbol, source)| {
        let mut body = Body::default();
        Optimizer::default().run(Job { module, symbol, passes, expansions }, source, &mut body, &mut |_, _| {});
        Verifier::default().verify(module, &body)?;
        Ok((symbol, body))
    };
    module.functions().map(optimize).collect()
}

fn describe(module: &Module, bodies: &[(Symbol, Body)], passes: Passes, tested: Passes) -> String {
    let describe = |(symbol, body): &(Symbol, Body)| {
        let mut schedule = Schedule::default();
        Scheduler::default().run(module, body, passes, &mut schedule);
        if tested.intersects(Passes::GCM | Passes::LAYOUT) {
            return describe_schedule(body, &schedule);
        }
        // One more sweep leaves the dead nodes behind.
        let mut live = Body::default();
        Sweep::default().run(body, &mut live, &mut Keep);
        ir_text::print_body(module, *symbol, &live)
    };
    bodies.iter().map(describe).collect()
}

/// Copies nodes as they are.
struct Keep;

impl Rewrite for Keep {
    fn promotes_slots(&self) -> bool {
        false
    }

    fn node(&mut self, copy: &mut Copier<'_>, _: Value, node: Node) -> Value {
        copy.out.push(node)
    }
}

fn describe_schedule(body: &Body, schedule: &Schedule) -> String {
    let describe = |&block| {
        let operations: Vec<_> = schedule.nodes(block).iter().map(|&value| body[value].op.name()).collect();
        let (frequency, successors) = (schedule.blocks[block].frequency, body.successors(block));
        format!("{block} ({frequency:.2}): {} {successors:?}\n", operations.join(", "))
    };
    schedule.layout.iter().map(describe).collect()
}

fn run(module: &Module, bodies: &[(Symbol, Body)], call: &str) -> Result<Vec<u128>> {
    let mut words = call.split_whitespace();
    let function = words.next().and_then(|name| module.find(name)).ok_or("no function has that name")?;
    let params = module.body(function).map(|body| &module[body.sig()].params).ok_or("the function has no body")?;
    let arguments = words.zip(params).map(|(word, param)| Ok(word.parse::<i128>()? as u128 & param.ty.mask()));
    let mut interpreter = Interpreter::confined(module, Options { stack_size: 1 << 16, ..Options::default() })?;
    for (symbol, body) in bodies {
        interpreter.replace_body(*symbol, body);
    }
    Ok(interpreter.call(function, &arguments.collect::<Result<Vec<_>>>()?)?)
}
