//! Rows of stores to neighbouring places, whose values are computed alike, as straight-line vectorizing wants them.

use std::rc::Rc;

use ir_core::{AliasClass, FloatCond, IntCond, MemFlags, Node, NodeWriter, Op, Type, Value};

use super::arrays::ELEMENTS;
use super::function::Function;
use super::signatures::Effects;

/// An expression, which is written out once for each lane.
enum Term {
    /// An element for each lane, as its offset from an address.
    Load(Value, Type, Vec<i32>),
    /// A value for each lane.
    Scalars(Vec<Value>),
    /// The flag says whether an integer is signed.
    Convert(Box<Term>, Type, bool),
    /// An operation for each lane.
    Apply(Vec<Op>, Vec<Term>),
    /// A selection by comparing the first two.
    Select(IntCond, FloatCond, Box<[Term; 4]>),
}

/// What the terms of some rows are made of.
struct Rows {
    len: usize,
    arrays: Vec<Value>,
}

impl Function<'_, '_> {
    pub(super) fn rows(&mut self) {
        if self.effects != Effects::Any {
            return self.store();
        }
        let rows = Rows { len: self.pick(&[4, 2, 8, 4, 3, 16, 6, 32]), arrays: self.overlapping_arrays() };
        let mut stores = Vec::new();
        for row in 0..=self.below(2) {
            let (ty, depth, array) = (self.pick(&ELEMENTS), self.below(4), self.pick(&rows.arrays));
            let (term, offsets) = (Rc::new(self.term(&rows, ty, depth)), self.offsets(rows.len, ty));
            stores
                .extend(offsets.into_iter().enumerate().map(|(lane, offset)| (lane, row, term.clone(), array, offset)));
        }
        if self.one_in(2) {
            stores.sort_by_key(|&(lane, row, ..)| (lane, row));
        }
        // A store waits until so many more values have been computed.
        let (delay, mut waiting) = (self.pick(&[usize::MAX, usize::MAX, 0, 1, rows.len]), Vec::new());
        let [first, second] = self.program.shared.classes;
        for (lane, _, term, array, offset) in stores {
            let value = self.lane_of(&term, lane);
            let class = if self.one_in(8) { self.pick(&[first, second]) } else { AliasClass::ANY };
            let mut stored = self.with_known_bits(value);
            if self.one_in(4) {
                stored = self.convert(Op::Bitcast, self.type_of(stored).as_int(), stored);
            }
            waiting.push(Node::store(array, offset, stored, MemFlags::default().in_class(class)));
            if waiting.len() > delay {
                self.push(waiting.remove(0));
            }
            if self.one_in(40) {
                self.observe(value);
            }
        }
        waiting.into_iter().for_each(|store| _ = self.push(store));
    }

    /// Of neighbouring elements, at times in another order or with one astray.
    fn offsets(&mut self, len: usize, ty: Type) -> Vec<i32> {
        let size = ty.bytes() as i32;
        let start = self.pick(&[0, 0, 256, 512, size, -size, 16, 1]);
        let mut offsets: Vec<i32> = (0..len as i32).map(|lane| start + lane * size).collect();
        match self.below(10) {
            7 => offsets.reverse(),
            8 => offsets.swap(0, 1),
            9 => offsets[self.below(len)] += size,
            _ => {}
        }
        offsets
    }

    fn term(&mut self, rows: &Rows, ty: Type, depth: usize) -> Term {
        use Op::*;
        let Some(depth) = depth.checked_sub(1) else {
            return match self.below(8) {
                5 => Term::Scalars((0..rows.len).map(|_| self.some_constant(ty)).collect()),
                6 => Term::Scalars(vec![self.known_leaf(ty); rows.len]),
                7 => Term::Scalars((0..rows.len).map(|_| self.known_leaf(ty)).collect()),
                _ => Term::Load(self.pick(&rows.arrays), ty, self.offsets(rows.len, ty)),
            };
        };
        match self.below(8) {
            4 => {
                let from = self.pick(&ELEMENTS);
                Term::Convert(Box::new(self.term(rows, from, depth)), ty, self.one_in(2))
            }
            5 => {
                let operands = [depth, 0, depth, 0].map(|depth| self.term(rows, ty, depth));
                Term::Select(self.pick(IntCond::ALL), self.pick(FloatCond::ALL), Box::new(operands))
            }
            6 => {
                let op = self.pick(if ty.is_int() { &[Neg, Not, Abs] } else { &[FNeg, FAbs, Sqrt] });
                Term::Apply(vec![op; rows.len], vec![self.term(rows, ty, depth)])
            }
            choice => {
                let on_ints = [Add, Sub, Mul, And, Or, Xor, SMin, UMax, Shl, LShr, AShr, Rotl];
                let kinds: &[Op] = if ty.is_int() { &on_ints } else { &[FAdd, FSub, FMul, FDiv] };
                let op = self.pick(kinds);
                let ops = (0..rows.len).map(|_| if choice == 7 { self.pick(&kinds[..2]) } else { op }).collect();
                Term::Apply(ops, [depth, depth / 2].map(|depth| self.term(rows, ty, depth)).into())
            }
        }
    }

    fn known_leaf(&mut self, ty: Type) -> Value {
        let leaf = self.leaf(ty);
        self.with_known_bits(leaf)
    }

    fn lane_of(&mut self, term: &Term, lane: usize) -> Value {
        match *term {
            Term::Load(array, ty, ref offsets) => self.push(Node::load(ty, array, offsets[lane], MemFlags::default())),
            Term::Scalars(ref values) => values[lane],
            Term::Convert(ref operand, ty, is_signed) => {
                let operand = self.lane_of(operand, lane);
                self.lane_conversion(operand, ty, is_signed)
            }
            Term::Apply(ref ops, ref operands) => {
                let mut operands: Vec<Value> = operands.iter().map(|operand| self.lane_of(operand, lane)).collect();
                if matches!(ops[lane], Op::FNeg | Op::FAbs) {
                    operands[0] = self.with_known_bits(operands[0]);
                } else if ops[lane].is_commutative() && self.one_in(4) {
                    operands.reverse();
                }
                self.node(ops[lane], self.type_of(operands[0]), &operands)
            }
            Term::Select(on_ints, on_floats, ref operands) => {
                let [a, b, if_true, if_false] = operands.each_ref().map(|operand| self.lane_of(operand, lane));
                let test =
                    if self.type_of(a).is_int() { Node::icmp(on_ints, a, b) } else { Node::fcmp(on_floats, a, b) };
                let condition = self.push(test);
                self.select(condition, if_true, if_false)
            }
        }
    }
}
