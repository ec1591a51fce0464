//! Arrays with a header. Each load from one is valid only behind the checks of its tag, its shape and its bounds.

use ir_core::{IntCond, Linkage, MemFlags, Node, NodeWriter, Op, Type, Value};

use super::Region;
use super::scheme::Kind;
use super::trips::Source;
use crate::generate::{add_data, data};

/// The offsets in a header. The length is one of eight words, any of which a store may hit.
const SHAPE: i32 = 0;
const ELEMENTS: i32 = 8;
const WORDS: i32 = 16;
const LENGTH: i32 = WORDS + 3 * 8;
/// A boxed integer and a plain one, which loops step.
const BOXED: i32 = LENGTH + 8;
const PLAIN: i32 = WORDS;
const HEADER_SIZE: usize = WORDS as usize + 8 * 8;
/// What a valid header starts with.
const ARRAY_SHAPE: u128 = 77;

#[derive(Clone, Copy)]
pub(super) struct Array {
    /// The address of the header, boxed if the scheme allows.
    reference: Value,
    /// The address again, by a way that the compiler may not be able to connect with the first.
    alias: Value,
    element: Type,
    /// The length at first. It never gets longer than that.
    pub length: u128,
    header_flags: MemFlags,
    element_flags: MemFlags,
}

impl Region<'_, '_, '_> {
    pub(super) fn declare_arrays(&mut self) {
        let (length, has_classes) = (self.pick(&[8, 3, 20, 40, 70, 1]), !self.one_in(3));
        let classes = self.program.shared.classes.map(|class| MemFlags::new().in_class(class));
        for number in 0..=self.below(3) {
            let shortfall = u128::from(self.takes_risk());
            let array = self.new_array(length - shortfall, if has_classes { classes } else { [MemFlags::new(); 2] });
            self.arrays.push(array);
            self.sources.push(Source::Length(number));
        }
    }

    fn new_array(&mut self, length: u128, [header_flags, element_flags]: [MemFlags; 2]) -> Array {
        let (int, salt) = (self.int, self.below(256));
        let element = self.pick(&[int, int, Type::I8, Type::I64]);
        let noise = crate::seed::bytes(salt as u64, (length as usize * element.bytes() as usize).max(1));
        let module = &mut self.program.module;
        let objects = [("header", vec![0; HEADER_SIZE]), ("elements", noise)];
        let [header, elements] = objects.map(|(name, bytes)| add_data(module, name, data(bytes, true)));
        // It holds an address, so it is no part of the outcome.
        module[header].linkage = Linkage::Local;

        let header = self.symbol_address(header);
        let (shape, elements) =
            if self.takes_risk() { (0, self.word(0)) } else { (ARRAY_SHAPE, self.symbol_address(elements)) };
        let (zero, shape) = (self.constant(int, 0), self.constant(Type::I32, shape));
        let fields = [
            (SHAPE, shape),
            (ELEMENTS, elements),
            (LENGTH, self.constant(int, length)),
            (BOXED, self.boxed(Kind::Int, zero)),
            (PLAIN, zero),
        ];
        for (offset, value) in fields {
            self.push(Node::store(header, offset, value, header_flags));
        }
        let reference = match self.scheme.can_box_addresses() {
            true if self.takes_risk() => self.word_of_other_kind(Kind::Address),
            true => self.hidden_word(Kind::Address, header),
            false => self.unary(Op::Opaque, header),
        };
        let alias = if self.one_in(2) { self.unary(Op::Opaque, header) } else { header };
        Array { reference, alias, element, length, header_flags, element_flags }
    }

    fn checked_header(&mut self, array: Array) -> Value {
        let is_boxed = self.scheme.can_box_addresses();
        let header = if is_boxed { self.checked_unboxed(Kind::Address, array.reference) } else { array.reference };
        let shape = self.push(Node::load(Type::I32, header, SHAPE, array.header_flags));
        let is_array = self.icmp_const(IntCond::Eq, shape, ARRAY_SHAPE);
        self.check(is_array);
        header
    }

    pub(super) fn checked_length(&mut self, array: usize) -> Value {
        let (array, int) = (self.arrays[array], self.int);
        let header = self.checked_header(array);
        self.push(Node::load(int, header, LENGTH, array.header_flags))
    }

    /// A term that is moved or masked to lie within a length, unless it takes the risk.
    fn index_below(&mut self, length: u128) -> Value {
        let (term, int) = (self.term(), self.int);
        let values = self.values(term);
        if length > 0 && self.one_in(6) {
            // A mask or a modulus that is sometimes too large.
            let (op, limit) = self.pick(&[(Op::And, length - 1), (Op::URem, length)]);
            let excess = u128::from(self.takes_risk());
            let limit = self.invariant(limit + excess);
            let limit = self.read(limit);
            return self.binary(op, term, limit);
        }
        if values.iter().all(|&value| value < length) || self.takes_risk() {
            return term;
        }
        let distances = || values.iter().map(|value| int.signed(value.wrapping_sub(values[0]) & int.mask()));
        let (low, high) = (distances().min().unwrap_or(0), distances().max().unwrap_or(0));
        if high - low >= length as i128 {
            return self.binary_const(Op::URem, term, length.max(1));
        }
        let lowest = self.pick(&[0, length - 1 - (high - low) as u128]);
        let offset = self.invariant(lowest.wrapping_sub(values[0]).wrapping_sub(low as u128));
        let offset = self.read(offset);
        self.binary(Op::Add, term, offset)
    }

    fn check_bounds(&mut self, index: Value, length: Value) {
        let int = self.int;
        let holds = match self.below(5) {
            3 => {
                let zero = self.constant(int, 0);
                let is_natural = self.written_somehow(IntCond::Sge, index, zero);
                self.check(is_natural);
                self.written_somehow(IntCond::Slt, index, length)
            }
            4 if int != Type::I64 => {
                let [index, length] = [index, length].map(|value| self.convert(Op::Zext, Type::I64, value));
                let end = self.binary_const(Op::Add, index, 1);
                self.written_somehow(IntCond::Ule, end, length)
            }
            _ => self.written_somehow(IntCond::Ult, index, length),
        };
        self.check(holds);
    }

    fn checked_element(&mut self) -> (Array, Value) {
        let (array, int) = (self.f.pick(&self.arrays), self.int);
        let (index, header) = (self.index_below(array.length), self.checked_header(array));
        let length = self.push(Node::load(int, header, LENGTH, array.header_flags));
        self.check_bounds(index, length);
        let elements = self.push(Node::load(Type::POINTER, header, ELEMENTS, array.header_flags));
        let extension = self.pick(&[Op::Zext, Op::Sext]);
        let wide = self.f.resize(extension, Type::POINTER, index);
        let offset = self.binary_const(Op::Mul, wide, array.element.bytes().into());
        (array, self.binary(Op::Add, elements, offset))
    }

    pub(super) fn access_element(&mut self) {
        let (mut array, mut address) = self.checked_element();
        let loaded = self.push(Node::load(array.element, address, 0, array.element_flags));
        let (int, usage) = (self.int, self.below(4));
        let value = self.f.resize(Op::Zext, int, loaded);
        if usage == 0 {
            return self.accumulate(value);
        }
        let other = if usage == 3 { self.some_int() } else { self.term_operand() };
        if usage == 1 {
            (array, address) = self.checked_element();
        }
        let sum = self.binary(Op::Add, value, other);
        let stored = self.f.resize(Op::Sext, array.element, sum);
        self.push(Node::store(address, 0, stored, array.element_flags));
    }

    /// Reads a field of a header, and stores its next value.
    pub(super) fn step_field(&mut self) {
        let (array, int) = (self.f.pick(&self.arrays), self.int);
        let (header, flags) = (self.checked_header(array), array.header_flags);
        let (offset, ty) = self.f.pick(&[(BOXED, self.scheme.word), (PLAIN, int)]);
        let (old, step) = (self.push(Node::load(ty, header, offset, flags)), self.constant(int, 1));
        self.observe(old);
        let new = if offset == BOXED {
            self.int_arithmetic(old, step)
        } else {
            let limit = self.pick(&[100, 30, 120]);
            let limit = self.maybe_hidden(int, limit);
            self.check_bounds(old, limit);
            self.binary(Op::Add, old, step)
        };
        let store = Node::store(header, offset, new, flags);
        if self.one_in(6) {
            let condition = self.some_condition();
            self.when(condition, |f| _ = f.push(store));
        } else {
            self.push(store);
        }
    }

    /// A store that may shorten an array or spoil its shape, on some trip or never.
    pub(super) fn disturb_array(&mut self) {
        let (array, int) = (self.f.pick(&self.arrays), self.int);
        let (condition, term, flags) =
            (self.some_condition(), self.term(), self.pick(&[array.header_flags, MemFlags::new()]));
        let shorter = self.binary_const(Op::UMin, term, array.length);
        let same = self.constant(int, array.length);
        let length = if self.one_in(2) { self.select(condition, same, shorter) } else { shorter };
        let store = match self.below(4) {
            0 => {
                let wide = self.f.resize(Op::Zext, Type::POINTER, term);
                let word = self.binary_const(Op::And, wide, 7);
                let offset = self.binary_const(Op::Shl, word, 3);
                Node::store(self.binary(Op::Add, array.alias, offset), WORDS, length, flags)
            }
            1 => Node::store(array.alias, BOXED, length, flags),
            2 => Node::store(array.alias, LENGTH, length, flags),
            _ => Node::store(array.alias, SHAPE + 1, self.f.resize(Op::Zext, Type::I8, term), flags),
        };
        if self.one_in(2) {
            self.push(store);
        } else {
            let fails = self.unary(Op::Not, condition);
            self.when(fails, |f| _ = f.push(store));
        }
    }
}
