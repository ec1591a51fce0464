//! Objects that may never be made: they escape into exits, through one another, on some paths or not at all.
//!
//! An object is three words of data and a link to another. The heap is no part of the outcome, but what a state or an
//! inspection finds in it is.

use ir_core::{
    CallFlags, Data, Inlining, IntCond, Linkage, MemFlags, Node, NodeWriter, Op, Signature, Symbol, Type, Value,
};

use super::Region;
use crate::generate::{Program, add_data, data};

/// The start of the name of the heap.
pub(crate) const OBJECTS: &str = "objects";
pub(crate) const OBJECT_SIZE: usize = 32;
/// The offset of the link, which is null or a reference. A reference may have a tag in its low 3 bits, or above 48.
pub(crate) const LINK: usize = 24;
const HEAP_SIZE: usize = 4096 * OBJECT_SIZE;
/// What an allocation adds to the cost of a function, and the cost past which there are none. So the heap suffices.
const ALLOCATION_COST: usize = 100;
const MAX_COST: usize = 25_000;

/// The functions that work on the heap.
#[derive(Clone, Copy)]
pub(in crate::generate) struct Runtime {
    allocate: Symbol,
    /// Takes an address, returns a digest of the object's data, and changes it.
    inspect: Symbol,
}

/// Two carried references.
#[derive(Clone, Copy)]
pub(super) struct References {
    position: usize,
    runtime: Runtime,
    tag: u128,
    flags: MemFlags,
}

impl Program<'_> {
    fn add_runtime(&mut self) -> Runtime {
        let module = &mut self.module;
        let heap = add_data(module, OBJECTS, Data::zeroed(HEAP_SIZE as u64, 16));
        let top = add_data(module, "top", data(vec![0; 8], true));
        module[top].linkage = Linkage::Local;

        let mut f = module.build("allocate_object", Signature::new([Type::I32], [Type::POINTER]));
        let (heap, top, size) = (f.address_of(heap), f.address_of(top), f.param(0));
        let used = f.load(Type::I32, top, 0);
        let more = f.add(used, size);
        f.store(top, 0, more);
        let offset = if Type::POINTER == Type::I32 { used } else { f.zext(Type::POINTER, used) };
        let object = f.add(heap, offset);
        f.ret(&[object]);
        let allocate = f.finish().expect("the allocator is well formed");

        let mut f = module.build("inspect", Signature::new([Type::POINTER], [Type::I64]));
        let words = [0, 8, 16].map(|offset| f.load(Type::I64, f.param(0), offset));
        let mix = |sum, word| {
            let scaled = f.mul(sum, 1_000_003);
            f.add(scaled, word)
        };
        let digest = words.into_iter().reduce(mix).expect("there are three");
        f.store(f.param(0), 8, digest);
        f.ret(&[digest]);
        let inspect = f.finish().expect("the inspection is well formed");
        // A copy of the allocator would notice the calls that promise to go unnoticed.
        module[allocate].inlining = Inlining::Never;
        module[inspect].inlining = self.choices.pick(&[Inlining::Never, Inlining::Never, Inlining::ByCost]);
        Runtime { allocate, inspect }
    }
}

impl Region<'_, '_, '_> {
    fn can_allocate(&self, count: usize) -> bool {
        self.cost + count * self.frequency * ALLOCATION_COST <= MAX_COST
    }

    pub(super) fn declare_references(&mut self) {
        if !self.can_allocate(2) {
            return;
        }
        let runtime = self.program.runtime.unwrap_or_else(|| self.program.add_runtime());
        self.program.runtime = Some(runtime);
        let (tag, class) =
            (self.pick(&[0, 0, 1, 7, 0xfffc << 48]) & Type::POINTER.mask(), self.program.shared.classes[0]);
        let flags = self.pick(&[MemFlags::new(), MemFlags::new().in_class(class)]);
        let references = References { position: self.carried.len(), runtime, tag, flags };
        for _ in 0..2 {
            let null = self.word(0);
            let reference = self.new_object(references, null);
            self.carry(reference);
        }
        self.references = Some(references);
    }

    pub(super) fn live_references(&self) -> Vec<Value> {
        self.references.map_or(Vec::new(), |it| self.carried[it.position..][..2].to_vec())
    }

    pub(super) fn observe_references(&mut self) {
        let Some(references) = self.references else { return };
        for reference in self.live_references() {
            match self.below(3) {
                0 => self.inspect(references, reference),
                _ => {
                    let field = self.load_field(references, reference);
                    self.observe(field);
                }
            }
        }
    }

    fn call_runtime(&mut self, function: Symbol, argument: Value, flags: CallFlags) -> Value {
        let sig = self.program.module.body(function).expect("it is defined").sig();
        let (ty, callee) = (self.program.module[sig].result_type(), self.symbol_address(function));
        let node = self.list_node(Op::Call, ty, [callee, argument]);
        self.cost += self.frequency * ALLOCATION_COST;
        self.push(node.with_sig(sig).with_call_flags(flags))
    }

    fn new_object(&mut self, references: References, link: Value) -> Value {
        let size = self.constant(Type::I32, OBJECT_SIZE as u128);
        let flags = if self.one_in(12) { CallFlags::empty() } else { CallFlags::ALLOCATE | CallFlags::NO_INLINE };
        let object = self.call_runtime(references.runtime.allocate, size, flags);
        for offset in self.pick(&[[0, 8, 16], [0, 8, 16], [0, 8, 16], [8, 0, 16]]) {
            if self.one_in(16) {
                self.check_comparison();
            }
            let value = if self.one_in(2) { self.some_word() } else { self.term() };
            let word = self.f.resize(Op::Zext, Type::I64, value);
            self.push(Node::store(object, offset, word, references.flags));
        }
        self.push(Node::store(object, LINK as i32, link, references.flags));
        let op = self.pick(&[Op::Or, Op::Add]);
        self.unless_zero(op, object, references.tag)
    }

    fn object_at(&mut self, references: References, reference: Value) -> Value {
        match self.below(3) {
            0 if references.tag != 0 => self.binary_const(Op::And, reference, 0xffff_ffff_fff8 & Type::POINTER.mask()),
            1 => self.unless_zero(Op::Xor, reference, references.tag),
            _ => self.unless_zero(Op::Sub, reference, references.tag),
        }
    }

    /// The address, offset and type of a word of data, or at times of a part of one, or of one that a term picks.
    fn field(&mut self, references: References, reference: Value) -> (Value, i32, Type) {
        let (object, offset) = (self.object_at(references, reference), self.pick(&[0, 8, 16]));
        match self.below(12) {
            9 => (object, offset + self.pick(&[0, 4]), Type::I32),
            10 => (object, self.pick(&[4, 15]), Type::I64),
            11 => {
                let term = self.term();
                let wide = self.f.resize(Op::Zext, Type::POINTER, term);
                let distance = self.binary_const(Op::And, wide, 8);
                (self.binary(Op::Add, object, distance), 0, Type::I64)
            }
            _ => (object, offset, Type::I64),
        }
    }

    fn load_field(&mut self, references: References, reference: Value) -> Value {
        let (object, offset, ty) = self.field(references, reference);
        self.push(Node::load(ty, object, offset, references.flags))
    }

    fn inspect(&mut self, references: References, reference: Value) {
        let object = self.object_at(references, reference);
        let digest = self.call_runtime(references.runtime.inspect, object, CallFlags::empty());
        self.observe(digest);
    }

    /// At times replaces an object for good, as an accumulator is.
    fn renew_object(&mut self) {
        if let Some(references) = self.references.filter(|_| self.can_allocate(1))
            && self.one_in(2)
        {
            let null = self.word(0);
            self.carried[references.position] = self.new_object(references, null);
        }
    }

    pub(super) fn use_objects(&mut self) {
        let Some(references) = self.references else { return self.change_local() };
        let (first, null) = (self.below(2), self.word(0));
        let position = references.position + first;
        let (this, other) = (self.carried[position], self.carried[references.position + 1 - first]);
        match self.below(16) {
            0..=4 if self.can_allocate(1) => {
                let link = self.pick(&[null, null, null, other, this]);
                self.carried[position] = self.new_object(references, link);
                // A temporary is in the state of a few checks, and then gone.
                if !self.one_in(3) {
                    self.check_comparison();
                    self.use_objects();
                    self.carried[position] = this;
                }
            }
            5 | 6 => {
                let (value, (object, offset, ty)) = (self.some_int(), self.field(references, this));
                let value = self.f.resize(Op::Sext, ty, value);
                self.push(Node::store(object, offset, value, references.flags));
            }
            7 => {
                let (object, link) = (self.object_at(references, this), self.pick(&[other, this, null]));
                self.push(Node::store(object, LINK as i32, link, references.flags));
            }
            8 => {
                let object = self.object_at(references, this);
                let link = self.push(Node::load(Type::POINTER, object, LINK as i32, references.flags));
                let is_null = self.icmp(IntCond::Eq, link, null);
                self.carried[position] = self.select(is_null, other, link);
            }
            9 => {
                let are_one = self.icmp(IntCond::Eq, this, other);
                self.observe(are_one);
            }
            10 => {
                let condition = self.some_condition();
                self.either(condition, Self::observe_references);
            }
            11 if self.can_allocate(1) => {
                let condition = self.some_condition();
                self.either(condition, Self::renew_object);
            }
            12 => self.carried.swap(references.position, references.position + 1),
            _ => {
                let (field, int) = (self.load_field(references, this), self.int);
                let value = self.f.resize(Op::Zext, int, field);
                self.accumulate(value);
            }
        }
    }
}
