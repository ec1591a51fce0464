//! Small functions and modules that several tests use.

use ir_jit::*;

pub type Unary = extern "C" fn(i64) -> i64;
pub type Getter = extern "C" fn() -> usize;

/// A JIT with each kind of code memory.
pub fn jits() -> [Jit; 2] {
    jits_with(Config::default())
}

pub fn jits_with(config: Config) -> [Jit; 2] {
    let config = Config { options: Options { verify: true, ..config.options.clone() }, ..config };
    // qemu misses code that is written through a second mapping.
    let preferred = match std::env::var_os("IR_EMULATED") {
        None if cfg!(target_os = "linux") => MemoryKind::DoubleMapped,
        _ => MemoryKind::Protected,
    };
    [preferred, MemoryKind::Protected].map(|kind| Jit::with(Config { memory: Some(kind), ..config.clone() }).unwrap())
}

pub fn jits_at_each_level() -> impl Iterator<Item = Jit> {
    let config = |level| Config { options: Options::at(level), ..Config::default() };
    [Level::O0, Level::O2].into_iter().flat_map(move |level| jits_with(config(level)))
}

pub fn jit() -> Jit {
    jits().into_iter().next().unwrap()
}

/// `x + addend`
pub fn adder(addend: i64) -> Function {
    let mut f = Builder::new("add", Signature::of::<Unary>());
    let sum = f.add(f.param(0), addend);
    f.ret(&[sum]);
    f.finish().unwrap()
}

pub fn compile_adder(jit: &Jit, addend: i64) -> Typed<Unary> {
    jit.compile(adder(addend)).unwrap().typed().unwrap()
}

/// Defines `name(x) = callee(x) * 2`.
pub fn define_doubler(module: &mut Module, name: &str, callee: &str) -> Symbol {
    let callee = module.declare_function(callee, &Signature::of::<Unary>());
    let mut f = module.build(name, Signature::of::<Unary>());
    let result = f.call_with(callee, &[f.param(0)], CallFlags::NO_INLINE).as_slice()[0];
    let doubled = f.mul(result, 2);
    f.ret(&[doubled]);
    f.finish().unwrap()
}

/// `callee(x) * 2`
pub fn doubler(callee: &str) -> Function {
    let mut module = Module::default();
    let symbol = define_doubler(&mut module, "double", callee);
    Function { module, symbol }
}

/// Defines a function that returns the address of a symbol.
pub fn define_getter(module: &mut Module, name: &str, symbol: Symbol) {
    let mut f = module.build(name, Signature::of::<Getter>());
    let address = f.address_of(symbol);
    f.ret(&[address]);
    f.finish().unwrap();
}

pub fn define_data(module: &mut Module, name: &str, data: Data) -> Symbol {
    let symbol = module.declare(name);
    module.define(symbol, Definition::Data(data)).unwrap();
    symbol
}

pub fn variable(size: u64, bytes: &[u8]) -> Data {
    Data { size, align: 8, is_writable: true, bytes: bytes.to_vec(), addresses: Vec::new() }
}

pub fn function<F: HostFunction>(module: &LoadedModule, name: &str) -> Typed<F> {
    module.function(name).unwrap().typed().unwrap()
}
