//! The targets that a file can name.

use ir_aarch64::Aarch64;
use ir_compile::{Artifacts, Compiler, Options};
use ir_core::machine::Target;
use ir_core::{Module, Type};
use ir_opt::Legalizer;
use ir_riscv64::Riscv64;
use ir_x64::X64;

use crate::Result;

/// The architecture of each back end.
pub(crate) const ISAS: [&str; 4] = ["x86_64", "i686", "aarch64", "riscv64"];

/// A target on Linux.
pub(crate) struct Machine<'a> {
    pub name: &'a str,
    pub target: Box<dyn AnyTarget>,
}

/// What the tests need of a [`Target`], whichever type it has.
pub(crate) trait AnyTarget {
    fn pointer_type(&self) -> Type;

    fn legalizer(&self) -> Legalizer;

    /// The assembly of each function.
    fn assembly(&self, module: &Module, options: Options) -> Result<Vec<String>>;
}

impl<T: Target + Clone> AnyTarget for T {
    fn pointer_type(&self) -> Type {
        self.pointer()
    }

    fn legalizer(&self) -> Legalizer {
        Legalizer::new(self)
    }

    fn assembly(&self, module: &Module, options: Options) -> Result<Vec<String>> {
        let artifacts: Artifacts = Compiler::new(self.clone(), options).compile_module(module)?;
        let list = |(symbol, code): &(_, _)| ir_compile::dump::assembly(module, self.triple(), [(*symbol, code)], &[]);
        artifacts.iter().map(|function| Ok(list(function)?)).collect()
    }
}

impl<'a> Machine<'a> {
    /// The machine with a name such as `x86_64+avx+avx2`.
    pub(crate) fn new(name: &'a str) -> Result<Machine<'a>> {
        let (isa, features) = name.split_once('+').unwrap_or((name, ""));
        let triple = format!("{isa}-unknown-linux-gnu").parse().map_err(|_| format!("there is no ISA `{isa}`"))?;
        let features = features.split_terminator('+').map(str::to_uppercase);
        let unknown = || format!("`{name}` has an unknown feature");
        let target: Box<dyn AnyTarget> = if isa == "aarch64" {
            let features: Option<_> = features.map(|name| ir_aarch64::Features::from_name(&name)).collect();
            Box::new(Aarch64::new(triple, features.ok_or_else(unknown)?)?)
        } else if isa == "riscv64" {
            let features: Option<_> = features.map(|name| ir_riscv64::Features::from_name(&name)).collect();
            Box::new(Riscv64::new(triple, features.ok_or_else(unknown)?)?)
        } else {
            let features: Option<_> = features.map(|name| ir_x64::Features::from_name(&name)).collect();
            Box::new(X64::new(triple, features.ok_or_else(unknown)?)?)
        };
        Ok(Machine { name, target })
    }

    pub(crate) fn pointer(&self) -> Type {
        self.target.pointer_type()
    }
}
