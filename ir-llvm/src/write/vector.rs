//! The instructions for operations on vectors. What LLVM has no instruction for is written lane by lane.

use ir_core::eval::{self, Scalars};
use ir_core::{Node, Op, Type, Typing, Vector, VectorOp};

use super::function::FunctionWriter;
use super::operation::{Term, float_predicate};
use super::type_name;

/// The names of [`Type::VECTORS`].
pub(super) const TYPE_NAMES: [&str; Type::VECTORS.len()] = [
    "<16 x i8>",
    "<8 x i16>",
    "<4 x i32>",
    "<2 x i64>",
    "<4 x float>",
    "<2 x double>",
    "<32 x i8>",
    "<16 x i16>",
    "<8 x i32>",
    "<4 x i64>",
    "<8 x float>",
    "<4 x double>",
];

/// A constant without its type.
pub(super) fn constant(ty: Type, bits: Vector) -> String {
    format!("<{}>", bits.lanes(ty).map(|lane| Term::constant(ty.lane(), lane).typed()).collect::<Vec<_>>().join(", "))
}

fn shuffle(a: &Term, b: &Term, sources: impl ExactSizeIterator<Item = usize>) -> String {
    let (len, indices) = (sources.len(), sources.map(|source| format!("i32 {source}")).collect::<Vec<_>>().join(", "));
    format!("shufflevector {}, {}, <{len} x i32> <{indices}>", a.typed(), b.typed())
}

impl FunctionWriter<'_, '_> {
    /// Writes all instructions of a pure node that takes or yields a vector but the last, which it returns.
    pub(super) fn vector_operation(&mut self, node: &Node, terms: &[Term]) -> String {
        use Op::*;
        let (ty, a, lanes) = (node.ty, &terms[0], node.ty.lanes());
        match node.op {
            ExtractLane => format!("extractelement {}, i32 {}", a.typed(), node.lane()),
            InsertLane => format!("insertelement {}, {}, i32 {}", a.typed(), terms[1].typed(), node.lane()),
            Shuffle => shuffle(a, &terms[1], self.body.pattern(node).iter().map(|&source| source.into())),
            Concat => shuffle(a, &terms[1], 0..lanes),
            LowHalf => shuffle(a, a, 0..lanes),
            HighHalf => shuffle(a, a, lanes..2 * lanes),
            Splat => {
                let first = self.term(ty, format!("insertelement {} poison, {}, i32 0", type_name(ty), a.typed()));
                shuffle(&first, &first, std::iter::repeat_n(0, lanes))
            }
            MaskICmp | MaskFCmp => {
                let test = match node.op {
                    MaskICmp => format!("icmp {}", node.int_cond()),
                    _ => format!("fcmp {}", float_predicate(node.float_cond())),
                };
                let truths = self.temporary(format!("{test} {}, {}", a.typed(), terms[1].text));
                format!("sext <{lanes} x i1> {truths} to {}", type_name(ty))
            }
            SAddSat | UAddSat | SSubSat | USubSat => {
                let name = format!("{}.{}", node.op.name().replace('_', "."), super::suffix(ty));
                self.intrinsic(type_name(ty), &name, &[a.typed(), terms[1].typed()])
            }
            Bitcast | Select => self.operation_on(node, terms),
            SMulHigh | UMulHigh => self.lane_by_lane(node, terms),
            op if op.typing() == Typing::Shift && terms[1].bits.is_none() && terms[1].ty != ty => {
                self.lane_by_lane(node, terms)
            }
            op if op.typing() != Typing::Vector && a.ty.lanes() == lanes => self.operation_on(node, terms),
            _ => self.lane_by_lane(node, terms),
        }
    }

    fn lane_by_lane(&mut self, node: &Node, terms: &[Term]) -> String {
        let (operation, ty) = (VectorOp::of(self.body, node), type_name(node.ty));
        let mut lanes = Lanes { writer: self, operands: terms, terms: Vec::new() };
        let results: Vec<usize> = (0..node.ty.lanes()).map(|lane| eval::lane(&mut lanes, &operation, lane)).collect();
        let results: Vec<String> = results.into_iter().map(|result| lanes.terms[result].typed()).collect();
        if !node.ty.is_vector() {
            return format!("freeze {}", results[0]);
        }
        let vector = results.iter().enumerate().fold("poison".into(), |vector: String, (lane, result)| {
            self.temporary(format!("insertelement {ty} {vector}, {result}, i32 {lane}"))
        });
        format!("bitcast {ty} {vector} to {ty}")
    }
}

/// Computes lanes with scalar instructions. A scalar is its position in `terms`.
struct Lanes<'a, 'b, 'm> {
    writer: &'a mut FunctionWriter<'b, 'm>,
    operands: &'a [Term],
    terms: Vec<Term>,
}

impl Lanes<'_, '_, '_> {
    fn add(&mut self, term: Term) -> usize {
        self.terms.push(term);
        self.terms.len() - 1
    }
}

impl Scalars for Lanes<'_, '_, '_> {
    type Scalar = usize;

    fn constant(&mut self, ty: Type, bits: u128) -> usize {
        self.add(Term::constant(ty, bits & ty.mask()))
    }

    fn operand(&mut self, position: usize, lane: usize) -> usize {
        let whole = &self.operands[position];
        let extraction = || format!("extractelement {}, i32 {lane}", whole.typed());
        let term = if whole.ty.is_vector() { self.writer.term(whole.ty.lane(), extraction()) } else { whole.clone() };
        self.add(term)
    }

    fn compute(&mut self, node: Node, _: Type, operands: &[usize]) -> usize {
        let operands: Vec<Term> = operands.iter().map(|&operand| self.terms[operand].clone()).collect();
        let instruction = self.writer.operation_on(&node, &operands);
        let term = self.writer.term(node.ty, instruction);
        self.add(term)
    }
}
