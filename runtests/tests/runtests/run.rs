//! Checks the expectations of one function: in the interpreter, as machine code at each level, with the arguments
//! as constants for the folder, and as `ir-cranelift` finalizes it.

use cranelift_codegen::data_value::DataValue;
use cranelift_codegen::ir::Function;
use cranelift_reader::Comparison;
use ir_core::eval::to_f64;
use ir_interp::Interpreter;
use ir_jit::*;

use crate::translate::{Translation, define};
use crate::{Skip, Tally};

/// Takes its arguments from an array of values, and leaves its results there.
type Entry = extern "C" fn(*mut u128);

/// What one `; run:` line says.
pub(crate) struct Expectation<'a> {
    line: &'a str,
    arguments: Vec<u128>,
    is_equal: bool,
    /// Each result, with how many bits it has.
    results: Vec<(u128, u32)>,
}

impl<'a> Expectation<'a> {
    pub(crate) fn new(line: &'a str, arguments: &[DataValue], comparison: Comparison, results: &[DataValue]) -> Self {
        let bits = |value: &DataValue| {
            let mut bytes = [0; 16];
            value.write_to_slice_le(&mut bytes);
            u128::from_le_bytes(bytes)
        };
        let results = results.iter().map(|result| (bits(result), result.ty().bits())).collect();
        let (arguments, is_equal) = (arguments.iter().map(bits).collect(), comparison == Comparison::Equals);
        Expectation { line, arguments, is_equal, results }
    }

    /// Where a function computes floats, any NaN is as good as another.
    fn holds(&self, translation: &Translation, found: &[u128]) -> bool {
        let changes_nans = translation.computes_floats;
        let agrees = |((&(expected, bits), &found), result): ((&(u128, u32), &u128), &Param)| {
            let lane = result.ty.lane();
            let comparable = |value: u128, index: u32| {
                let bits = value >> (index * lane.bits()) & lane.mask();
                (!(changes_nans && lane.is_float() && to_f64(lane, bits).is_nan())).then_some(bits)
            };
            (0..bits / lane.bits()).all(|index| comparable(found, index) == comparable(expected, index))
        };
        self.results.iter().zip(found).zip(&translation.signature.results).all(agrees) == self.is_equal
    }
}

pub(crate) struct Runner {
    /// The last one also gets the arguments as constants.
    jits: Vec<(String, Jit)>,
}

impl Runner {
    pub(crate) fn new() -> Result<Runner, Error> {
        let (all, none) = (host_features(), Features::empty());
        let levels = [Level::O0, Level::O1, Level::O3].map(|level| (level, all));
        let jits = levels.into_iter().chain([(Level::O2, none), (Level::O2, all)]).map(|(level, features)| {
            let options = Options { verify: true, ..Options::at(level) };
            Ok((format!("{level:?} {features:?}"), Jit::with(Config { options, features, ..Config::default() })?))
        });
        Ok(Runner { jits: jits.collect::<Result<_, Error>>()? })
    }

    pub(crate) fn check(
        &self,
        file: &str,
        function: &Function,
        all: &[&Function],
        mut expectations: Vec<Expectation>,
        tally: &mut Tally,
    ) -> Result<(), Skip> {
        let (mut defined, id) = define(function, all)?;
        let mut translation = Translation::of(function, &defined);
        if cfg!(target_arch = "riscv64") && has_wide_atomics(&translation.module) {
            return Err(Skip("RISC-V has no atomics of 128 bits".into()));
        }
        add_entry(&mut translation, "entry", None)?;
        let compiled = self.jits.iter().map(|(name, jit)| (name, jit.compile_module(&translation.module)));
        let compiled: Vec<_> = compiled.collect();
        interpret(file, &translation, &mut expectations, tally);
        tally.checked += expectations.len();
        for (name, loaded) in &compiled {
            tally.wrong.extend(
                execute(&translation, loaded, &expectations, |_| "entry".into())
                    .map(|it| format!("{file}, {name}: {it}")),
            );
        }

        for (index, expectation) in expectations.iter().enumerate() {
            add_entry(&mut translation, &format!("entry{index}"), Some(&expectation.arguments))?;
        }
        let (name, jit) = self.jits.last().expect("there are several");
        let loaded = jit.compile_module(&translation.module);
        let wrong = execute(&translation, &loaded, &expectations, |index| format!("entry{index}"));
        tally.wrong.extend(wrong.map(|it| format!("{file}, {name}, with constants: {it}")));

        defined.finalize_definitions().expect("it has been compiled at each level");
        let finalized = [("finalized", Import::address(defined.get_finalized_function(id)))];
        translation.module = Module::default();
        translation.function = translation.module.declare_function("finalized", &translation.signature);
        add_entry(&mut translation, "entry", None)?;
        let loaded = jit.compile_module_with(&translation.module, &finalized);
        let wrong = execute(&translation, &loaded, &expectations, |_| "entry".into());
        tally.wrong.extend(wrong.map(|it| format!("{file}, finalized: {it}")));
        // SAFETY: nothing runs in it any more.
        unsafe { defined.free_memory() };
        Ok(())
    }
}

fn has_wide_atomics(module: &Module) -> bool {
    module.functions().any(|(_, body)| {
        let is_wide =
            |node: &Node| node.ty == Type::I128 || body.operands(node).iter().any(|&it| body.ty(it) == Type::I128);
        body.nodes().iter().any(|node| node.op.is_atomic_access() && is_wide(node))
    })
}

/// Leaves only the expectations about what the IR specifies.
fn interpret(file: &str, translation: &Translation, expectations: &mut Vec<Expectation>, tally: &mut Tally) {
    let is_for_machines = |node: &Node| matches!(node.op, Op::ReadReg | Op::WriteReg | Op::StackLimit);
    let entry = translation.module.find("entry");
    let mut functions = translation.module.functions().filter(|&(function, _)| Some(function) != entry);
    if functions.any(|(_, body)| body.nodes().iter().any(is_for_machines)) {
        return;
    }
    expectations.retain(|expectation| {
        let options = ir_interp::Options { fuel: 1 << 28, ..ir_interp::Options::default() };
        let mut interpreter = Interpreter::confined(&translation.module, options).expect("the module is valid");
        let found = interpreter.call(translation.function, &expectation.arguments);
        if found.is_ok() && interpreter.unspecified().is_some() {
            tally.skip(file, Skip("it depends on the bits of a computed NaN, or on unwritten memory".into()), 1);
            return false;
        } else if !found.as_ref().is_ok_and(|found| expectation.holds(translation, found)) {
            tally.wrong.push(format!("{file}, interpreted: {} gives {found:x?}", expectation.line));
        }
        true
    });
}

/// Describes each wrong result. `entry` names the function for the expectation at a position.
fn execute(
    translation: &Translation,
    loaded: &Result<LoadedModule, Error>,
    expectations: &[Expectation],
    entry: impl Fn(usize) -> String,
) -> impl Iterator<Item = String> {
    expectations.iter().enumerate().filter_map(move |(index, expectation)| {
        let entry = match loaded {
            Ok(loaded) => loaded.function(&entry(index)).and_then(|code| code.typed::<Entry>()).expect("it was added"),
            Err(error) => return Some(error.to_string()),
        };
        let mut values = expectation.arguments.clone();
        values.resize(values.len().max(expectation.results.len()), 0);
        // SAFETY: there is a value for each argument and result, and the function has run in the confined interpreter.
        if let Err(trap) = unsafe { catch_traps(|| entry.call(values.as_mut_ptr())) } {
            return Some(format!("{} traps: {trap:?}", expectation.line));
        }
        (!expectation.holds(translation, &values)).then(|| format!("{} gives {values:x?}", expectation.line))
    })
}

/// Adds an [`Entry`]. Given `constants`, it has the function inlined on those.
fn add_entry(translation: &mut Translation, name: &str, constants: Option<&[u128]>) -> Result<(), Skip> {
    // Some tests compare stack pointers.
    let can_inline = translation.module.symbols().values().all(|symbol| symbol.inlining != Inlining::Never);
    let mut f = translation.module.build(name, Signature::of::<Entry>());
    // The function may leave the pinned register changed.
    let pinned = Reg::int(if cfg!(target_arch = "x86_64") { 15 } else { 21 });
    let callers = f.read_reg(Type::POINTER, pinned);
    let cell = |position: usize| (position * size_of::<u128>()) as i32;
    let argument = |(position, param): (usize, &Param)| match constants.map(|constants| constants[position]) {
        Some(bits) if param.ty.is_vector() => f.vector_bits(param.ty, Vector::from_halves([bits, 0])),
        Some(bits) => f.constant_bits(param.ty, bits),
        None => f.load(param.ty, f.param(0), cell(position)),
    };
    let arguments: Vec<Value> = translation.signature.params.iter().enumerate().map(argument).collect();
    let flags = if constants.is_some() && can_inline { CallFlags::INLINE } else { CallFlags::NO_INLINE };
    for (position, &result) in f.call_with(translation.function, &arguments, flags).as_slice().iter().enumerate() {
        f.store(f.param(0), cell(position), result);
    }
    f.write_reg(pinned, callers);
    f.ret(&[]);
    f.finish()?;
    Ok(())
}
