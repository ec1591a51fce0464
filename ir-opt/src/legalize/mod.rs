//! Legalization: rewrites a body with only the operations and types that a target has.
//!
//! Needs a canonical body, and leaves one. Afterwards no operation remains that [`Target::supports`] denies, no block
//! operation, no division by a constant, no vector operation that the target lacks, and no value wider than
//! a register. The expansions ride on a sweep that
//! runs anyway, so for most functions [`Legalizer::run`] only scans the nodes. Vector expansions cost
//! a sweep, and wide values a copy and a sweep for each halving. O(n).

mod expand;
mod legality;
mod split;
#[cfg(test)]
mod tests;

use ir_core::machine::{CodegenError, Target, VectorUnit};
use ir_core::{
    Body, Copier, Emitter, Module, Node, NodeWriter, Op, Pattern, Rewrite, Splitting, Sweep, Type, Value, VectorOp,
};

use self::expand::{Expander, Folding};
use self::legality::{Legality, Work};
use self::split::Splitter;

/// Legalizes bodies for one target.
pub struct Legalizer {
    legality: Legality,
    splitter: Splitter,
    spare: Body,
}

impl Legalizer {
    /// A legalizer for `target`.
    pub fn new(target: &impl Target) -> Legalizer {
        let mut legalizer = Legalizer::supporting(
            target.pointer(),
            &|op, ty, operand| match op.is_specialized() || op == Op::AtomicCas {
                true => target.accelerates(op, ty, operand),
                false => target.supports(op, ty, operand),
            },
            target.vector_unit(),
        );
        legalizer.legality.block_sizes = target.block_sizes();
        legalizer
    }

    fn supporting(pointer: Type, supports: &dyn Fn(Op, Type, Type) -> bool, vectors: VectorUnit) -> Legalizer {
        Legalizer {
            legality: Legality::new(pointer, supports, vectors),
            splitter: Splitter::default(),
            spare: Body::default(),
        }
    }

    /// The expansions, for the last sweep before [`run`](Self::run).
    pub fn rewrite(&self) -> Expansions<'_> {
        Expansions::new(&self.legality, Folding::Full)
    }

    /// Makes a canonical body of `module` legal. Returns whether that has changed it.
    pub fn run(&mut self, module: &Module, body: &mut Body, sweep: &mut Sweep) -> Result<bool, CodegenError> {
        let Legalizer { legality, splitter, spare } = self;
        let (mut is_changed, mut is_split) = (false, false);
        loop {
            match legality.work(body) {
                Work::None => break,
                Work::Expand => {
                    // Folding makes better code of an expansion, but may undo it, so it gets only one try.
                    let folding = if is_changed { Folding::Constants } else { Folding::Full };
                    sweep.run(body, spare, &mut Expansions::new(legality, folding));
                    core::mem::swap(body, spare);
                }
                Work::ExpandVectors => {
                    sweep.run(body, spare, &mut VectorExpansions { legality });
                    core::mem::swap(body, spare);
                }
                Work::Split(wide) => {
                    splitter.run(module, body, wide, legality, spare)?;
                    sweep.run(spare, body, &mut Expansions::new(legality, Folding::Full));
                    is_split = true;
                }
            }
            is_changed = true;
        }
        if is_split {
            body.set_splitting(Splitting { word: legality.pointer(), vector_bits: legality.vector_bits() });
        }
        Ok(is_changed)
    }
}

/// The part of legalization that a sweep can do on its way.
#[derive(Clone, Copy)]
pub struct Expansions<'a> {
    legality: &'a Legality,
    folding: Folding,
    /// Whether some divisions by constants wait for a later sweep: the signed ones, which may yet prove unsigned, and
    /// those that [the caller holds back](Self::emit_in_loop).
    divisions_wait: bool,
}

impl<'a> Expansions<'a> {
    fn new(legality: &'a Legality, folding: Folding) -> Expansions<'a> {
        Expansions { legality, folding, divisions_wait: false }
    }

    /// The same, for a sweep that is not the last.
    pub(crate) fn with_divisions_waiting(self) -> Expansions<'a> {
        Expansions { divisions_wait: true, ..self }
    }

    /// Emits a node, or its expansion. Another [`Rewrite`] calls this in place of [`Emitter::emit`].
    #[inline]
    pub fn emit(&self, out: &mut Emitter, node: Node) -> Value {
        let waits = || self.divisions_wait && matches!(node.op, Op::SDiv | Op::SRem);
        if self.folding == Folding::Full && (!self.legality.must_expand(out.body(), &node) || waits()) {
            return out.emit(node);
        }
        Expander { out, legality: self.legality, folding: self.folding }.emit(node)
    }

    /// As [`emit`](Self::emit), for an unsigned division in a loop. Its expansion would take lanes of twice the width.
    pub(crate) fn emit_in_loop(&self, out: &mut Emitter, division: Node) -> Value {
        let multiplies = out.body().constant(division.b()).is_some_and(|divisor| !divisor.is_power_of_two());
        let waits = self.divisions_wait && multiplies && division.ty.bits() <= 32 && self.vector_bits() > 0;
        if waits { out.emit(division) } else { self.emit(out, division) }
    }

    /// The width of the target's vector registers: 128 or 256, or 0 if it has none.
    pub fn vector_bits(&self) -> u32 {
        self.legality.vector_bits()
    }

    /// Whether the target has instructions for a vector operation, so that it needs no expansion.
    pub fn has_vector(&self, operation: &VectorOp) -> bool {
        self.legality.has_vector(operation)
    }

    /// Whether the target has instructions for a shuffle of two `ty`s.
    pub(crate) fn has_shuffle(&self, ty: Type, pattern: Pattern) -> bool {
        self.legality.has_shuffle(ty, pattern)
    }

    /// Whether the target has an instruction for a specialized operation on memory that moves a `ty`.
    pub(crate) fn has_access(&self, op: Op, ty: Type) -> bool {
        self.legality.has_access(op, ty)
    }
}

/// Expands vector operations, and the scalar ones as well.
struct VectorExpansions<'a> {
    legality: &'a Legality,
}

impl Rewrite for VectorExpansions<'_> {
    fn node(&mut self, copy: &mut Copier<'_>, _: Value, node: Node) -> Value {
        Expander { out: copy.out, legality: self.legality, folding: Folding::Full }.emit(node)
    }
}

impl Rewrite for Expansions<'_> {
    #[inline]
    fn node(&mut self, copy: &mut Copier<'_>, _: Value, node: Node) -> Value {
        self.emit(copy.out, node)
    }
}
