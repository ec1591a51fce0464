//! Makes a valid, terminating program of any bytes.
//!
//! The program has exactly one right outcome: what `main` returns or how it traps, and what it leaves in
//! writable data. It divides only by
//! what it has checked, keeps its no-wrap and alias promises, stays within its objects, reads nothing that it has
//! not written, and lets neither an address nor the bits of a computed NaN reach the outcome. What only machine
//! code can do is there as well, on paths that are never taken.
//!
//! Nodes are written as they are chosen, without folding, so that the folder is on the compiler's side of each
//! comparison. Each program draws a style of its own, a few favourite types, operations and statements, since
//! a rule that needs three related operations would seldom meet them in an even mix (Groce et al., "Swarm
//! Testing", 2012).

mod arrays;
mod calls;
mod choices;
mod cpp_exceptions;
mod customs;
mod embedding;
mod exceptions;
mod expression;
mod flow;
mod function;
mod idiom;
mod library;
mod lifetimes;
mod loops;
mod memory;
mod methods;
mod promotions;
mod rows;
mod signatures;
mod specialized;
mod speculation;
mod statement;
mod traps;
mod vector;

use ir_core::{AliasClass, Data, Definition, Linkage, Module, Op, Symbol, Type};

pub(crate) use self::choices::Choices;
pub use self::cpp_exceptions::cpp_library;
use self::exceptions::Exceptions;
pub use self::library::is_library_function;
use self::signatures::Callee;
pub(crate) use self::speculation::{LINK, OBJECT_SIZE, OBJECTS};
use self::speculation::{Runtime, Scheme};
use self::statement::Statement;
pub use self::traps::{FENCED, ON_FAULT, PAGE};

/// The name of the function that runs a program. It takes nothing and returns an `I32`.
pub const MAIN: &str = "main";

/// Every type of scalar, the most ordinary first.
const TYPES: [Type; 8] = [Type::I32, Type::I64, Type::I8, Type::I16, Type::Bool, Type::F64, Type::F32, Type::I128];

/// The size of each data object that the functions share.
const SHARED_SIZE: usize = 320;

/// The program that these bytes stand for. Longer input makes a larger one, at about one node for four bytes.
pub fn program(bytes: &[u8]) -> Module {
    generate(bytes, true)
}

/// As [`program`], with nothing that concerns traps or needs `.ssa` text. Every writer can print it, and it runs without help.
pub fn program_without_traps(bytes: &[u8]) -> Module {
    generate(bytes, false)
}

/// As [`program`], with little but loops over arrays.
pub fn kernels(bytes: &[u8]) -> Module {
    let mut program = Program::new(bytes);
    let (types, statements) =
        (vec![Type::I32, Type::I64, Type::I32, Type::I16, program.ty()], vec![Statement::Straight]);
    program.style = Style { types, statements, variety: 30, exceptions: None, ..program.style };
    program.add_function(program.choices.remaining() * 9 / 10);
    program.add_main();
    program.module
}

fn generate(bytes: &[u8], allows_traps: bool) -> Module {
    let mut program = Program::new(bytes);
    if program.choices.one_in(4) && allows_traps {
        program.fenced = Some(program.add_fenced_data());
        program.style.statements.extend([Statement::Trapping; 2]);
    }
    program.can_stop = allows_traps;
    if program.choices.one_in(3) && allows_traps {
        program.style.is_specialized = true;
        program.style.statements.extend([Statement::Specialized; 2]);
    }
    if program.style.speculates {
        program.style.statements.extend([Statement::Speculate; 3]);
    }
    if program.choices.one_in(if program.style.speculates { 3 } else { 12 }) {
        program.add_methods();
    }
    for later in (0..program.choices.pick(&[1, 1, 2, 3, 4, 6])).rev() {
        // The last function, which can call the others, gets the largest share.
        let share = program.choices.remaining() / if later == 0 { 1 } else { later + 2 };
        program.add_function(share * 9 / 10);
    }
    program.add_main();
    program.module
}

/// What one program is mostly made of.
struct Style {
    /// The types that it can use. Most programs have no vectors.
    all_types: Vec<Type>,
    types: Vec<Type>,
    ops: Vec<Op>,
    statements: Vec<Statement>,
    /// Once in how many times it departs from its favourites.
    variety: usize,
    /// What it throws and catches. Most have no exceptions, since only some of the outputs can.
    exceptions: Option<Exceptions>,
    /// Whether it is mostly speculative code.
    speculates: bool,
    /// Whether it avoids what the baseline tier leaves to the pipeline.
    is_plain: bool,
    /// Whether it has the operations that only `.ssa` text can express.
    is_specialized: bool,
}

/// The data that every function can use.
struct Shared {
    /// Accessed as any type.
    untyped: Symbol,
    /// Its two halves are in two alias classes, below a common parent.
    typed: Symbol,
    classes: [AliasClass; 2],
    read_only: Symbol,
    /// Holds zeros, which the compiler cannot know.
    zeros: Symbol,
}

/// A program under construction.
struct Program<'a> {
    choices: Choices<'a>,
    module: Module,
    style: Style,
    shared: Shared,
    /// The object between guard pages, if the program may trap.
    fenced: Option<Symbol>,
    /// Whether it may end in a trap or an exit.
    can_stop: bool,
    /// How it boxes values, and how it allocates, once it has done so.
    scheme: Option<Scheme>,
    runtime: Option<Runtime>,
    /// The functions so far. Each calls only those before it.
    callees: Vec<Callee>,
}

impl<'a> Program<'a> {
    fn new(bytes: &'a [u8]) -> Program<'a> {
        let mut choices = Choices::new(bytes);
        let (is_plain, mut all_types) = (choices.one_in(3), TYPES.to_vec());
        if is_plain {
            all_types.retain(|&ty| ty != Type::I128);
        } else if choices.one_in(3) {
            all_types.extend(Type::VECTORS);
        }
        let style = Style {
            types: choices.subset(&all_types, 4),
            all_types,
            ops: choices.subset(&expression::operations(), 8),
            statements: choices.subset(Statement::ALL, 6),
            variety: choices.pick(&[3, 1, 2, 6, 30]),
            exceptions: choices.one_in(5).then(|| choices.pick(Exceptions::OF_HOST)),
            speculates: choices.one_in(4),
            is_plain,
            is_specialized: false,
        };
        let mut module = Module::default();
        let parent = module.alias_class(AliasClass::ANY);
        let classes = [(); 2].map(|()| module.alias_class(parent));

        let mut special = Vec::new();
        for _ in 0..4 {
            let ty = choices.pick(&style.types);
            special.extend(&choices.constant(ty).to_le_bytes()[..ty.lane().bytes() as usize]);
        }
        let mut contents = |salt: u64| -> Vec<u8> {
            let noise = crate::seed::bytes(salt + choices.below(256) as u64, SHARED_SIZE);
            special.iter().copied().chain(noise).take(SHARED_SIZE).collect()
        };
        let shared = Shared {
            untyped: add_data(&mut module, "untyped", data(contents(0), true)),
            typed: add_data(&mut module, "typed", data(contents(256), true)),
            classes,
            read_only: add_data(&mut module, "read_only", data(contents(512), false)),
            zeros: add_data(&mut module, "zeros", data(vec![0; 16], true)),
        };
        Program {
            choices,
            module,
            style,
            shared,
            fenced: None,
            can_stop: false,
            scheme: None,
            runtime: None,
            callees: Vec::new(),
        }
    }

    fn ty(&mut self) -> Type {
        let is_unusual = self.choices.one_in(self.style.variety);
        self.choices.pick(if is_unusual { &self.style.all_types } else { &self.style.types })
    }

    /// A type of some kind, a favourite if one is.
    fn ty_where(&mut self, is_fit: impl Fn(Type) -> bool) -> Type {
        Some(self.ty()).filter(|&ty| is_fit(ty)).unwrap_or_else(|| {
            self.choices.pick(&self.style.all_types.iter().copied().filter(|&ty| is_fit(ty)).collect::<Vec<_>>())
        })
    }
}

fn data(bytes: Vec<u8>, is_writable: bool) -> Data {
    Data { is_writable, ..Data::constant(bytes, 16) }
}

/// Defines a data object. Those that can be written are visible outside, so that they are part of the outcome.
fn add_data(module: &mut Module, name: &str, data: Data) -> Symbol {
    let symbol = module.declare_local(&format!("{name}_{}", module.symbols().len()));
    if data.is_writable {
        module[symbol].linkage = Linkage::Global;
    }
    module.define(symbol, Definition::Data(data)).expect("the data is well formed");
    symbol
}
