//! The backward walk of a sweep: which nodes are live, and which slots can be promoted.
//!
//! A slot is promoted when its address is used only by plain loads and stores, each of which lies within it and
//! either matches another in offset and size or does not overlap it. Each such field becomes a variable, and so does
//! each value of a block that a draft has duplicated. A conversion there is spared the phis: it floats, and is
//! made anew from its operand wherever it is used.

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::analysis::Dominators;
use crate::{Block, Body, EntityRef, EntityVec, Node, Op, OpClass, Slot, Span, Type, Value};

/// More fields than this make a slot an array, which stays in memory.
const MAX_FIELDS: u8 = 32;

entities! {
    /// A field of a slot, or a value with several definitions.
    Variable "var";
    /// What one block does with one variable.
    Mention "mention";
}

/// What the forward walk does with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is dead, or is copied in another way.
    Skipped,
    /// It is copied, perhaps as [`Body::with_offset_folded`] gives it.
    Copied { skips_sum: bool },
    /// It is a load or a store of a promoted variable.
    Access(Variable),
}

/// What is known of a node: some flags, and above them the variable that it accesses.
type Mark = u32;
const DEAD: Mark = 0;
const USED: Mark = 1;
/// It stands in several blocks.
const SHARED: Mark = 2;
/// It is live, and is not a leaf, a phi or a parameter.
const COPIED: Mark = 4;
/// It is a load or a store of a field.
const FIELD: Mark = 8;
/// It is a load or a store whose address is a sum, the constant of which goes into its offset.
const SKIPS_SUM: Mark = 16;
/// It is a shared conversion.
const FLOATS: Mark = 32;
const FLAG_BITS: u32 = 6;

/// When the forward walk copies a node in its place.
#[derive(Clone, Copy)]
enum Need {
    /// Never: it is a leaf, a phi or a parameter.
    Elsewhere,
    IfUsed,
    Always,
    /// It is a load or a store, which may be of a variable.
    Access,
}

const NEEDS: [Need; Op::ALL.len()] = op_table!(|op| match (op, op.class()) {
    (Op::Load | Op::Store, _) => Need::Access,
    (Op::Phi | Op::Param, _) | (_, OpClass::Leaf) => Need::Elsewhere,
    (Op::Result, _) | (_, OpClass::Effect | OpClass::Terminator) => Need::Always,
    _ => Need::IfUsed,
});

#[derive(Clone, Copy, Debug)]
pub struct VariableData {
    pub ty: Type,
    pub is_promoted: bool,
    /// Where the sweep keeps its current value, among the copies of the source's values.
    pub cell: Value,
    offset: u32,
    /// The node of its slot's address, if it is a field.
    address: PackedOption<Value>,
    next_field: PackedOption<Variable>,
    first_mention: PackedOption<Mention>,
}

#[derive(Clone, Copy, Debug)]
pub struct MentionData {
    pub block: Block,
    pub writes: bool,
    /// Whether the block reads the value that the variable has at its start.
    pub reads_first: bool,
    next: PackedOption<Mention>,
}

#[derive(Clone, Copy, Debug, Default)]
struct SlotFields {
    first: PackedOption<Variable>,
    count: u8,
}

#[derive(Debug, Default)]
pub struct Survey {
    marks: EntityVec<Value, Mark>,
    fields: EntityVec<Slot, SlotFields>,
    pub variables: PrimaryMap<Variable, VariableData>,
    mentions: PrimaryMap<Mention, MentionData>,
    /// The variable of each value that is marked as shared, unless it floats.
    shared: EntityVec<Value, Variable>,
    pub has_shared: bool,
    pub has_extra_entry: bool,
}

impl Survey {
    pub fn run(&mut self, body: &Body, dominators: &Dominators, shared: &[Span], promotes_slots: bool) {
        self.marks.reset(body.nodes().len(), DEAD);
        self.fields.reset(body.slots().len(), SlotFields::default());
        self.variables.clear();
        self.mentions.clear();
        (self.has_shared, self.has_extra_entry) = (!shared.is_empty(), false);
        self.share(body, shared);

        for &block in dominators.preorder().iter().rev() {
            for (to, position) in body.edges(block) {
                // A phi at the top of a loop is seen last, so what it gets around the loop counts as live.
                for phi in body.phis(to) {
                    if self.is_live(phi) || dominators.is_retreating(block, to) {
                        self.mark_used(body, body.operands(&body[phi])[position], block);
                    }
                }
            }
            self.has_extra_entry |= body[body.terminator(block)].op == Op::Entry;
            for (value, node) in body.values(block).zip(&body.nodes()[body.node_span(block).range()]).rev() {
                self.visit(body, block, value, node);
            }
        }
        for variable in self.variables.values_mut() {
            variable.is_promoted = variable.address.expand().is_none_or(|at| promotes_slots && self.marks[at] == DEAD);
        }
    }

    /// Makes a variable of each shared value. All count as live, since one definition is seen before some uses.
    fn share(&mut self, body: &Body, shared: &[Span]) {
        for span in shared {
            if self.is_shared(Value::new(span.range().end - 1)) {
                continue;
            }
            self.shared.grow(span.range().end, Variable::default());
            for cell in span.range().map(Value::new).filter(|&value| !body[value].op.is_leaf()) {
                if matches!(body[cell].op, Op::Trunc | Op::Sext | Op::Zext | Op::Bitcast) {
                    self.marks[cell] = SHARED | FLOATS;
                    continue;
                }
                let (address, next_field, first_mention) = Default::default();
                let ty = body.ty(cell);
                let data = VariableData { ty, is_promoted: true, cell, offset: 0, address, next_field, first_mention };
                self.shared[cell] = self.variables.push(data);
                self.marks[cell] = SHARED | USED;
            }
        }
    }

    #[inline(always)]
    fn visit(&mut self, body: &Body, block: Block, value: Value, node: &Node) {
        let mark = self.marks[value];
        if mark & SHARED != 0 {
            if mark & FLOATS != 0 {
                return;
            }
            self.mention(self.shared[value], block, true);
        }
        match NEEDS[node.op as usize] {
            Need::Elsewhere => {}
            Need::IfUsed if mark == DEAD => {}
            Need::Access if mark == DEAD && !node.is_required() => {}
            Need::IfUsed | Need::Always => {
                self.marks[value] = mark | COPIED;
                self.mark_operands(body, block, node);
            }
            Need::Access => {
                // A field is often reached through a sum, which is then not worth copying.
                let access = if self.has_shared { *node } else { body.with_offset_folded(*node) };
                let mut mark = mark | COPIED | if access.a() == node.a() { 0 } else { SKIPS_SUM };
                if body[access.a()].op == Op::SlotAddr
                    && let Some(variable) = self.field(body, &access)
                {
                    mark |= FIELD | variable.as_u32() << FLAG_BITS;
                    self.mention(variable, block, node.op == Op::Store);
                } else {
                    self.mark_used(body, access.a(), block);
                }
                self.marks[value] = mark;
                if node.op == Op::Store {
                    self.mark_used(body, node.b(), block);
                }
            }
        }
    }

    #[inline(always)]
    fn mark_operands(&mut self, body: &Body, block: Block, node: &Node) {
        let mut flags = 0;
        for (operand, mask) in node.slots.into_iter().zip(node.op.operand_masks()) {
            let mark = &mut self.marks.as_mut_slice()[(operand.as_bits() & mask) as usize];
            *mark |= USED & mask;
            flags |= *mark;
        }
        if flags & SHARED != 0 || node.op.arity().is_none() {
            body.operands(node).iter().for_each(|&operand| self.mark_used(body, operand, block));
        }
    }

    #[inline]
    fn mark_used(&mut self, body: &Body, value: Value, block: Block) {
        self.marks[value] |= USED;
        if self.is_shared(value) {
            self.read_shared(body, value, block);
        }
    }

    #[inline(never)]
    fn read_shared(&mut self, body: &Body, value: Value, block: Block) {
        if self.marks[value] & FLOATS != 0 {
            self.mark_used(body, body[value].a(), block);
        } else {
            self.mention(self.shared[value], block, false);
        }
    }

    /// The variable that an access to a slot reads or writes whole.
    #[inline]
    fn field(&mut self, body: &Body, access: &Node) -> Option<Variable> {
        if access.mem_flags().is_volatile() {
            return None;
        }
        let ty = if access.op == Op::Load { access.ty } else { body.ty(access.b()) };
        let (address, offset) = (access.a(), u32::try_from(access.offset()).ok()?);
        let slot = body[address].slot();
        let fields = &mut self.fields[slot];
        let mut next = fields.first;
        while let Some(variable) = next.expand() {
            let other = &self.variables[variable];
            if other.offset == offset && other.ty.bits() == ty.bits() {
                return Some(variable);
            }
            if other.offset < offset + ty.bytes() && offset < other.offset + other.ty.bytes() {
                return None;
            }
            next = other.next_field;
        }
        if fields.count == MAX_FIELDS || offset + ty.bytes() > body.slots()[slot].size {
            return None;
        }
        let (next_field, first_mention) = (fields.first, None.into());
        let variable = self.variables.push(VariableData {
            ty,
            is_promoted: false,
            offset,
            address: address.into(),
            cell: Value::new(body.nodes().len() + self.variables.len()),
            next_field,
            first_mention,
        });
        *fields = SlotFields { first: variable.into(), count: fields.count + 1 };
        Some(variable)
    }

    #[inline]
    fn mention(&mut self, variable: Variable, block: Block, writes: bool) {
        let first = &mut self.variables[variable].first_mention;
        match first.expand().map(|mention| &mut self.mentions[mention]) {
            Some(later) if later.block == block => (later.writes, later.reads_first) = (later.writes | writes, !writes),
            _ => *first = self.mentions.push(MentionData { block, writes, reads_first: !writes, next: *first }).into(),
        }
    }

    #[inline]
    pub fn role(&self, value: Value) -> Role {
        let mark = self.marks[value];
        let variable = Variable::from_u32(mark >> FLAG_BITS);
        if mark & FIELD != 0 && self.variables[variable].is_promoted {
            Role::Access(variable)
        } else if mark & COPIED == 0 {
            Role::Skipped
        } else {
            Role::Copied { skips_sum: mark & SKIPS_SUM != 0 }
        }
    }

    /// Whether a phi is live. One that feeds only phis around a loop may count as live without being so.
    #[inline]
    pub fn is_live(&self, phi: Value) -> bool {
        self.marks[phi] != DEAD
    }

    /// Whether a node stands in several blocks.
    #[inline]
    pub fn is_shared(&self, value: Value) -> bool {
        self.marks[value] & SHARED != 0
    }

    /// The blocks that access a variable, in preorder.
    #[inline]
    pub fn mentions(&self, variable: Variable) -> impl Iterator<Item = &MentionData> + Clone {
        let mention = |mention: PackedOption<Mention>| mention.map(|mention| &self.mentions[mention]);
        core::iter::successors(mention(self.variables[variable].first_mention), move |before| mention(before.next))
    }
}
