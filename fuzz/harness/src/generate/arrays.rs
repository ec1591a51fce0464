//! Long loops over arrays that may overlap, as vectorizing and carrying want them.

use ir_core::{AliasClass, Case, FloatCond, IntCond, MemFlags, NoWrap, Node, NodeWriter, Op, Type, Value};

use super::function::{FIRST_FREE, Function, Label};
use super::loops::Counter;
use super::signatures::Effects;
use super::{add_data, data};

const MAX_TRIPS: usize = 150;
/// The most bytes from the element of one trip to that of the next.
const MAX_STRIDE: usize = 32;
/// Room for the longest array, and for the offsets of its accesses.
const ARRAY_BYTES: usize = MAX_STRIDE * MAX_TRIPS + 128;
pub(super) const ELEMENTS: [Type; 6] = [Type::I32, Type::I8, Type::I16, Type::I64, Type::F32, Type::F64];

/// What the expressions of one trip are made of.
pub(super) struct Trip {
    types: Vec<Type>,
    /// Each array, with the elements by which a trip steps through it.
    arrays: Vec<(Value, isize)>,
    has_branches: bool,
    /// Whether it keeps to what vectorizes readily, so that its branches and strides get that far.
    is_tame: bool,
    index: Value,
    /// A factor of 1 in its strides. One that the compiler does not know makes a walk down a column.
    unit: Value,
    /// What its indices add to the counter in 32 bits, before they are extended.
    shift: Option<Value>,
    /// Whether it computes on narrow elements in wider integers, as C does.
    promotes: bool,
    /// The addresses of the current elements, so far, by array and type.
    elements: Vec<(Value, Type, Value)>,
}

impl Function<'_, '_> {
    pub(super) fn straight_loop(&mut self) {
        if self.effects != Effects::Any {
            return self.array_loop();
        }
        let steps: &[isize] = if self.one_in(3) { &[1, 1, 2, 3, 4, -1, -2, 5] } else { &[1] };
        let arrays = self.overlapping_arrays().into_iter().map(|array| (array, self.pick(steps))).collect();
        let (has_branches, is_tame) = (self.one_in(3), self.one_in(2));
        let unit = if self.one_in(10) { self.hidden(Type::POINTER, 1) } else { self.word(1) };
        let shift = self.one_in(6).then(|| self.maybe_hidden(Type::I32, 0));
        let promotes = self.one_in(2);
        let types = if promotes {
            self.program.choices.subset(&[Type::I8, Type::I16, Type::I8, Type::I16, Type::I32], 2)
        } else if is_tame {
            vec![self.pick(&ELEMENTS)]
        } else {
            self.program.choices.subset(&ELEMENTS, 2)
        };

        let most = self.most_rounds(&[40, MAX_TRIPS, 20, 70, 8, 16, 64]);
        let any = 1 + self.below(most);
        let (rounds, ty) =
            (self.pick(&[most, any, most.min(32), most.min(128)]), self.pick(&[Type::I32, Type::POINTER]));
        let mut ends = [self.out.constant(ty, 0), self.maybe_hidden(ty, rounds as u128)];
        let (step, cond) =
            self.pick(&[(1, IntCond::Slt), (1, IntCond::Ne), (1, IntCond::Ule), (!0, IntCond::Sgt), (2, IntCond::Slt)]);
        ends.rotate_left(usize::from(step == !0));
        let (step, tests_first) = (self.out.constant(ty, step), !self.one_in(4));
        let lead = self.pick(&[0, 0, 0, 1, 3]);
        let counter =
            Counter { start: ends[0], step, promise: NoWrap::SIGNED, cond, bound: ends[1], lead, tests_first, rounds };
        self.repeat(counter, |f, index| {
            f.trip_statements(
                &mut Trip { types, arrays, has_branches, is_tame, index, unit, shift, promotes, elements: Vec::new() },
                2,
            )
        });
    }

    /// Addresses in one new data object, each with an array after it and a few bytes before.
    pub(super) fn overlapping_arrays(&mut self) -> Vec<Value> {
        let noise = crate::seed::bytes(self.below(256) as u64, 2 * ARRAY_BYTES + 64);
        let object = add_data(&mut self.program.module, "arrays", data(noise, true));
        let object = self.symbol_address(object);
        let mut arrays = Vec::new();
        for _ in 0..=self.below(3) {
            let offset = 32 + self.pick(&[0, ARRAY_BYTES, ARRAY_BYTES, 4, 8, 16, 28, 32, 64, 1, 200]);
            let array = self.binary_const(Op::Add, object, offset as u128);
            arrays.push(if self.one_in(4) { array } else { self.unary(Op::Opaque, array) });
        }
        arrays
    }

    fn trip_statements(&mut self, trip: &mut Trip, depth: usize) {
        for _ in 0..=self.below(if trip.is_tame { 1 + depth / 2 } else { 1 + depth }) {
            if depth > 0 && trip.has_branches && self.one_in(2) {
                if self.one_in(4) { self.trip_switch(trip, depth - 1) } else { self.trip_branch(trip, depth - 1) }
            } else if self.one_in(6) {
                if self.one_in(2) { self.raise_flag(trip) } else { self.delay(trip) }
            } else if self.one_in(3) {
                self.reduce(trip);
            } else if self.one_in(5) {
                self.store_channels(trip);
            } else {
                self.store_element(trip);
            }
        }
    }

    fn trip_branch(&mut self, trip: &mut Trip, depth: usize) {
        let (yes, no, after) = (self.label(), self.label(), self.label());
        let (condition, elements) = (self.lane_condition(trip, 1), trip.elements.len());
        self.branch(condition, yes, no);
        for side in [yes, no] {
            self.start(side);
            if side == yes || self.one_in(3) {
                self.trip_statements(trip, depth);
            }
            trip.elements.truncate(elements);
            self.jump(after);
        }
        self.start(after);
    }

    fn trip_switch(&mut self, trip: &mut Trip, depth: usize) {
        let ty = self.pick(&[Type::I8, Type::I32]);
        let (selector, elements) = (self.lane_value(trip, ty, 1), trip.elements.len());
        let (selector, after) = (self.binary_const(Op::And, selector, 15), self.label());
        let arms: Vec<Label> = (0..=self.below(3)).map(|_| self.label()).collect();
        let cases: Vec<Case> = (0..=self.below(4) as u64)
            .map(|number| {
                let (high, successor) = (3 * number + self.below(3) as u64, self.below(arms.len()) as u32);
                Case { low: 3 * number, high, successor, probability: self.probability() }
            })
            .collect();
        let cases = self.out.cases(cases);
        self.terminate(Node::new(Op::Switch, Type::Void, &[selector]).with_span(cases), &arms);
        for arm in arms {
            self.start(arm);
            if self.one_in(2) {
                self.trip_statements(trip, depth);
            }
            trip.elements.truncate(elements);
            self.jump(after);
        }
        self.start(after);
    }

    /// Gives a carried value a fixed one under a condition, which is often rare.
    fn raise_flag(&mut self, trip: &mut Trip) {
        let (position, leaf) = (self.free_position(), self.any_leaf(trip));
        let (old, ty) = (self.carried[position], self.type_of(self.carried[position]));
        let condition = if self.one_in(3) {
            self.lane_condition(trip, 1)
        } else {
            let (byte, cond) = (self.lane_conversion(leaf, Type::I8, false), self.pick(&[IntCond::Ult, IntCond::Uge]));
            self.icmp_const(cond, byte, 3)
        };
        self.carried[position] = if ty.is_int_or_bool() && self.one_in(2) {
            let (op, bit) = (self.pick(&[Op::Or, Op::And]), self.resize(Op::Zext, Type::Bool, old));
            let bit = self.binary(op, bit, condition);
            self.resize(Op::Zext, ty, bit)
        } else {
            let raised = self.some_constant(ty);
            if self.one_in(2) { self.select(condition, raised, old) } else { self.select(condition, old, raised) }
        };
    }

    /// Stores what a trip one or two before has left in a carried value.
    fn delay(&mut self, trip: &mut Trip) {
        let positions = [(); 2].map(|()| self.free_position());
        let [first, second] = positions.map(|position| self.carried[position]);
        let (ty, mut old) = (self.type_of(first), first);
        if !ELEMENTS.contains(&ty) {
            return self.store_element(trip);
        }
        if self.type_of(second) == ty {
            (old, self.carried[positions[1]]) = (second, first);
        }
        let depth = self.below(2);
        self.carried[positions[0]] = self.lane_value(trip, ty, depth);
        let (old, (address, offset)) = (self.with_known_bits(old), self.element_place(trip, ty));
        self.push(Node::store(address, offset, old, MemFlags::default()));
    }

    fn store_element(&mut self, trip: &mut Trip) {
        let (ty, depth) = (self.pick(&trip.types), self.below(4));
        let value = self.lane_value(trip, ty, depth);
        let (value, (address, offset)) = (self.with_known_bits(value), self.element_place(trip, ty));
        let flags = self.store_flags();
        self.push(Node::store(address, offset, value, flags));
    }

    /// Stores of any classes may overlap, and the loads are in the root class.
    fn store_flags(&mut self) -> MemFlags {
        let [first, second] = self.program.shared.classes;
        MemFlags::default().in_class(self.pick(&[AliasClass::ANY, first, second]))
    }

    /// Stores to neighbouring elements, in any order, which mostly fill the step of a trip.
    fn store_channels(&mut self, trip: &mut Trip) {
        let (ty, (array, _), flags) = (self.pick(&trip.types), self.pick(&trip.arrays), self.store_flags());
        let (channels, sign) = (self.pick(&[2, 3, 4]), self.pick(&[1, 1, 1, -1]));
        let (address, first) = (self.element_address(trip, array, channels * sign, ty), self.below(4) as isize);
        for channel in 0..channels - isize::from(self.one_in(10)) {
            let depth = self.below(3);
            let value = self.lane_value(trip, ty, depth);
            let (value, offset) = (self.with_known_bits(value), (first + channel) % channels * ty.bytes() as isize);
            self.push(Node::store(address, offset as i32, value, flags));
        }
    }

    /// Combines a carried integer with a term, perhaps only under a condition.
    fn reduce(&mut self, trip: &mut Trip) {
        let position = FIRST_FREE + self.below(self.free_count);
        let (old, ty) = (self.carried[position], self.type_of(self.carried[position]));
        if !ty.is_int() || ty == Type::I128 || trip.is_tame && !trip.promotes && trip.types != [ty] {
            return self.store_element(trip);
        }
        let depth = self.below(3);
        let term = self.lane_value(trip, ty, depth);
        let op =
            self.pick(&[Op::Add, Op::Add, Op::Sub, Op::Xor, Op::Or, Op::And, Op::Mul, Op::SMax, Op::UMin, Op::SMin]);
        let op = if trip.promotes && self.one_in(2) { Op::Add } else { op };
        let mut new = if self.one_in(4) { self.binary(op, term, old) } else { self.binary(op, old, term) };
        if self.one_in(4) {
            let condition = self.lane_condition(trip, 1);
            new = self.select(condition, new, old);
        }
        self.carried[position] = new;
    }

    /// The current element of an array, or one near it.
    fn element_place(&mut self, trip: &mut Trip, ty: Type) -> (Value, i32) {
        let ((array, step), size) = (self.pick(&trip.arrays), ty.bytes() as i32);
        let known = trip.elements.iter().find(|&&(other, element, _)| (other, element) == (array, ty));
        let address =
            known.map(|&(.., address)| address).unwrap_or_else(|| self.element_address(trip, array, step, ty));
        trip.elements.push((array, ty, address));
        if trip.is_tame && !self.one_in(8) {
            return (address, 0);
        }
        (address, self.pick(&[0, 0, 0, 0, size, -size, 2 * size, 32, -32, 1]))
    }

    fn element_address(&mut self, trip: &Trip, array: Value, step: isize, ty: Type) -> Value {
        let index = trip.shift.map_or(trip.index, |shift| {
            let narrow = self.resize(Op::Sext, Type::I32, trip.index);
            self.binary(Op::Add, narrow, shift)
        });
        let extension = if trip.shift.is_some() { self.pick(&[Op::Sext, Op::Zext]) } else { Op::Sext };
        let index = self.resize(extension, Type::POINTER, index);
        let stride = (step.unsigned_abs() * ty.bytes() as usize).min(MAX_STRIDE) as i128 * step.signum() as i128;
        let factor = self.binary_const(Op::Mul, trip.unit, stride as u128);
        let offset = self.binary(Op::Mul, index, factor);
        let array = self.binary_const(Op::Add, array, (-stride).max(0) as u128 * MAX_TRIPS as u128);
        self.binary(Op::Add, array, offset)
    }

    fn lane_value(&mut self, trip: &mut Trip, ty: Type, depth: usize) -> Value {
        use Op::*;
        if trip.promotes && ty.is_int() {
            return self.promoted_value(trip, ty, depth);
        }
        let Some(depth) = depth.checked_sub(1) else { return self.lane_leaf(trip, ty) };
        match self.below(7) {
            0 | 1 if !trip.is_tame => {
                let from = if self.one_in(2) { self.pick(&ELEMENTS) } else { self.pick(&trip.types) };
                let value = self.lane_value(trip, from, depth);
                let is_signed = self.one_in(2);
                self.lane_conversion(value, ty, is_signed)
            }
            2 => {
                let condition = self.lane_condition(trip, depth);
                if ty.is_int() && self.one_in(3) {
                    return self.resize(Zext, ty, condition);
                }
                let (if_false, elements) = (self.lane_value(trip, ty, 0), trip.elements.len());
                if trip.has_branches && self.one_in(2) {
                    let merged = self.when_else(condition, if_false, |f| f.lane_value(trip, ty, depth));
                    trip.elements.truncate(elements);
                    return merged;
                }
                let if_true = self.lane_value(trip, ty, depth);
                self.select(condition, if_true, if_false)
            }
            3 if ty.is_int() => {
                let (op, value) =
                    (self.pick(&[LShr, AShr, Shl, Rotl, SDiv, URem, UDiv]), self.lane_value(trip, ty, depth));
                let count = self.pick(&[2, 1, 4, 7, 8, 9, 16, 31]);
                self.binary_const(op, value, count)
            }
            4 => {
                let op = self.pick(if ty.is_int() { &[Neg, Not, Abs, Bswap] } else { &[FNeg, FAbs, Sqrt, FAbs] });
                let value = self.lane_value(trip, ty, depth);
                // A sign is changed in the bits, and the interpreter would take those of a NaN for unspecified.
                let value = self.with_known_bits(value);
                self.unary(op, value)
            }
            _ => {
                let on_ints = [Add, Sub, Mul, And, Or, Xor, SMin, UMax, Shl, LShr];
                let op = if ty.is_int() {
                    self.pick(&on_ints[..if trip.is_tame { 8 } else { 10 }])
                } else {
                    self.pick(&[FAdd, FSub, FMul, FDiv])
                };
                let [a, b] = [depth, depth / 2].map(|depth| self.lane_value(trip, ty, depth));
                self.binary(op, a, b)
            }
        }
    }

    /// An element of one of the trip's types, mostly.
    pub(super) fn any_leaf(&mut self, trip: &mut Trip) -> Value {
        let ty = self.pick(&trip.types);
        self.lane_leaf(trip, ty)
    }

    fn lane_leaf(&mut self, trip: &mut Trip, ty: Type) -> Value {
        let (address, offset) = match self.below(8) {
            4 => return self.some_constant(ty),
            5 | 6 if trip.is_tame => self.element_place(trip, ty),
            5 if self.one_in(2) => return self.lane_conversion(trip.index, ty, true),
            // An index that wraps part-way.
            5 => {
                let (index, edge) = (self.resize(Op::Sext, Type::I32, trip.index), self.pick(&[1 << 31, 1 << 32]));
                let (before, is_signed) = (self.pick(&[20, 70, 200]), self.one_in(2));
                let index = self.binary_const(Op::Add, index, edge - before);
                return self.lane_conversion(index, ty, is_signed);
            }
            6 => (self.pick(&trip.arrays).0, self.pick(&[0, -8, 40, 300])),
            _ => self.element_place(trip, ty),
        };
        self.push(Node::load(ty, address, offset, MemFlags::default()))
    }

    pub(super) fn lane_conversion(&mut self, value: Value, ty: Type, is_signed: bool) -> Value {
        match (self.type_of(value).is_int(), ty.is_int()) {
            (true, true) => self.resize(if is_signed { Op::Sext } else { Op::Zext }, ty, value),
            (true, false) => self.node(if is_signed { Op::SIntToFloat } else { Op::UIntToFloat }, ty, &[value]),
            (false, true) => {
                let value = self.with_known_bits(value);
                let bits = self.node(Op::Bitcast, self.type_of(value).as_int(), &[value]);
                self.lane_conversion(bits, ty, is_signed)
            }
            _ if self.type_of(value) == ty => value,
            _ => self.node(Op::FloatConvert, ty, &[value]),
        }
    }

    fn lane_condition(&mut self, trip: &mut Trip, depth: usize) -> Value {
        if depth > 0 && self.one_in(4) {
            let (op, [p, q]) = (self.pick(&[Op::And, Op::Or, Op::Xor]), [0; 2].map(|it| self.lane_condition(trip, it)));
            return self.binary(op, p, q);
        }
        let ty = self.pick(&trip.types);
        let [a, b] = [depth, 0].map(|depth| self.lane_value(trip, ty, depth));
        let test = if ty.is_int() {
            Node::icmp(self.pick(IntCond::ALL), a, b)
        } else {
            Node::fcmp(self.pick(FloatCond::ALL), a, b)
        };
        self.push(test)
    }
}
