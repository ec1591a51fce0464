//! The backward walk of a sweep: which nodes are live, and which slots can be promoted.
//!
//! A slot is promoted when its address is used only by plain loads and stores, each of which lies within it and
//! either matches another in offset and size or does not overlap it. Each such field becomes a variable, and so does
//! each value of a block that a draft has duplicated. A conversion or a tag there is spared the phis: it floats, and is
//! made anew from its operand wherever it is used. A lifetime marker stays only if its slot stays in memory.

use alloc::vec::Vec;
use core::hint::select_unpredictable;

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
pub(super) enum Role {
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
/// It is shared, and [`floats`].
const FLOATS: Mark = 32;
const FLAG_BITS: u32 = 6;

/// What the walk adds to the mark of a node: [`COPIED`] unless it is copied elsewhere, and [`USED`] if it always stays.
const NEEDS: [Mark; Op::ALL.len()] = op_table!(|op| match (op, op.class()) {
    (Op::Phi | Op::Param, _) | (_, OpClass::Leaf) => 0,
    (Op::Result, _) | (_, OpClass::Effect | OpClass::Terminator) => COPIED | USED,
    _ => COPIED,
});

#[derive(Clone, Copy, Debug)]
pub(super) struct VariableData {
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
pub(super) struct MentionData {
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
pub(super) struct Survey {
    marks: EntityVec<Value, Mark>,
    fields: EntityVec<Slot, SlotFields>,
    pub variables: PrimaryMap<Variable, VariableData>,
    mentions: PrimaryMap<Mention, MentionData>,
    /// The variable of each value that is marked as shared, unless it floats.
    shared: EntityVec<Value, Variable>,
    lifetime_markers: Vec<Value>,
    /// The blocks that may be [forks](super::forks).
    pub tested_joins: Vec<Block>,
    pub has_shared: bool,
    pub has_extra_entry: bool,
}

impl Survey {
    pub(super) fn run(&mut self, body: &Body, dominators: &Dominators, shared: &[Span], promotes_slots: bool) {
        self.marks.reset(body.nodes().len(), DEAD);
        self.fields.reset(body.slots().len(), SlotFields::default());
        self.variables.clear();
        self.mentions.clear();
        self.tested_joins.clear();
        self.has_shared = !shared.is_empty();
        self.share(body, shared);
        let Survey { marks, fields, variables, mentions, shared, lifetime_markers, tested_joins, .. } = self;
        let (marks, fields, shared) = (marks.as_mut_slice(), fields.as_mut_slice(), shared.as_slice());
        let variables = &mut Variables { fields, variables, mentions, shared, lifetime_markers };
        self.has_extra_entry = if self.has_shared {
            walk::<true>(body, dominators, marks, variables, tested_joins)
        } else {
            walk::<false>(body, dominators, marks, variables, tested_joins)
        };
        for marker in self.lifetime_markers.drain(..) {
            let is_in_memory = !promotes_slots || self.marks[body[marker].a()] != DEAD;
            self.marks[marker] |= if is_in_memory { COPIED } else { 0 };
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
                if floats(body, &body[cell]) {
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

    #[inline]
    pub(super) fn role(&self, value: Value) -> Role {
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
    pub(super) fn is_live(&self, phi: Value) -> bool {
        self.marks[phi] != DEAD
    }

    /// Whether a node stands in several blocks.
    #[inline]
    pub(super) fn is_shared(&self, value: Value) -> bool {
        self.marks[value] & SHARED != 0
    }

    /// The blocks that access a variable, in preorder.
    #[inline]
    pub(super) fn mentions(&self, variable: Variable) -> impl Iterator<Item = &MentionData> + Clone {
        let mention = |mention: PackedOption<Mention>| mention.map(|mention| &self.mentions[mention]);
        core::iter::successors(mention(self.variables[variable].first_mention), move |before| mention(before.next))
    }
}

/// Whether a node costs less to make again from its one variable operand than to carry beside that.
fn floats(body: &Body, node: &Node) -> bool {
    let is_conversion = |op| matches!(op, Op::Trunc | Op::Sext | Op::Zext | Op::Bitcast);
    let is_payload = |op| is_conversion(op) || op == Op::Shl;
    let is_tag = matches!(node.op, Op::Shl | Op::Or | Op::Xor | Op::Add) && body[node.b()].op == Op::Const;
    is_conversion(node.op) || is_tag && (node.op == Op::Or || is_payload(body[node.a()].op))
}

/// Returns whether there is an extra entry point.
#[inline(never)]
fn walk<const HAS_SHARED: bool>(
    body: &Body,
    dominators: &Dominators,
    marks: &mut [Mark],
    variables: &mut Variables<'_>,
    tested_joins: &mut Vec<Block>,
) -> bool {
    let nodes = body.nodes();
    let mut walk = Walk::<HAS_SHARED> { body, nodes, marks: &mut marks[..nodes.len()], variables, block: Block::ENTRY };
    let mut has_extra_entry = false;
    for &block in dominators.preorder().iter().rev() {
        walk.block = block;
        for (to, position) in body.edges(block) {
            // A phi at the top of a loop is seen last, so what it gets around the loop counts as live.
            let mut phi = body.node_span(to).start as usize;
            while nodes[phi].op == Op::Phi {
                if walk.marks[phi] != DEAD || dominators.is_retreating(block, to) {
                    walk.mark_used(body.lists[nodes[phi].span().start as usize + position]);
                }
                phi += 1;
            }
        }
        if !HAS_SHARED && super::forks::tested_phi(body, block).is_some_and(|phi| walk.marks[phi.index()] == DEAD) {
            tested_joins.push(block);
        }
        let span = body.node_span(block).range();
        has_extra_entry |= nodes[span.end - 1].op == Op::Entry;
        for index in span.rev() {
            walk.visit(index, &nodes[index]);
        }
    }
    has_extra_entry
}

struct Walk<'a, 'v, const HAS_SHARED: bool> {
    body: &'a Body,
    nodes: &'a [Node],
    marks: &'a mut [Mark],
    variables: &'a mut Variables<'v>,
    block: Block,
}

impl<const HAS_SHARED: bool> Walk<'_, '_, HAS_SHARED> {
    #[inline(always)]
    fn visit(&mut self, index: usize, node: &Node) {
        let mark = self.marks[index];
        if HAS_SHARED && mark & SHARED != 0 {
            if mark & FLOATS != 0 {
                return;
            }
            self.variables.mention(self.variables.shared[index], self.block, true);
        }
        if matches!(node.op, Op::Load | Op::Store | Op::LifetimeStart | Op::LifetimeEnd) {
            if node.op.is_lifetime_marker() {
                return self.variables.lifetime_markers.push(Value::new(index));
            }
            return self.access(index, mark, node);
        }
        // Which nodes are live and how many operands they have is hard to predict, so nothing here branches on it.
        let needs = NEEDS[node.op as usize];
        let used = (mark | needs) & (needs / COPIED) & USED;
        self.marks[index] = mark | (used * COPIED);
        let [a, b, c] = node.op.operand_masks();
        let mut flags = 0;
        for (operand, mask) in [(node.a(), a), (node.b(), b)] {
            let mark = &mut self.marks[(operand.as_bits() & mask) as usize];
            *mark |= used & mask;
            flags |= *mark;
        }
        if (HAS_SHARED && flags & SHARED != 0 || c != 0 || node.op.arity().is_none()) && used != 0 {
            self.body.operands(node).iter().for_each(|&operand| self.mark_used(operand));
        }
    }

    #[inline(always)]
    fn access(&mut self, index: usize, mut mark: Mark, node: &Node) {
        let is_store = node.op == Op::Store;
        if (mark == DEAD) & !is_store & node.mem_flags().is_plain() {
            return;
        }
        let mut access = *node;
        if !HAS_SHARED && self.nodes[node.a().index()].op == Op::Add {
            // A field is often reached through a sum, which is then not worth copying.
            access = self.body.with_offset_folded(access);
            mark |= if access.a() == node.a() { 0 } else { SKIPS_SUM };
        }
        // What is stored, or else the load itself, which is live anyway.
        let accessed = select_unpredictable(is_store, node.b(), Value::new(index));
        let address = &self.nodes[access.a().index()];
        if address.op == Op::SlotAddr
            && let Some(variable) =
                self.variables.field(self.body, &access, address.slot(), self.nodes[accessed.index()].ty)
        {
            mark |= FIELD | variable.as_u32() << FLAG_BITS;
            self.variables.mention(variable, self.block, is_store);
        } else {
            self.mark_used(access.a());
        }
        self.marks[index] = mark | COPIED;
        if !HAS_SHARED || is_store {
            self.mark_used(accessed);
        }
    }

    #[inline(always)]
    fn mark_used(&mut self, mut value: Value) {
        self.marks[value.index()] |= USED;
        if HAS_SHARED && self.marks[value.index()] & SHARED != 0 {
            while self.marks[value.index()] & FLOATS != 0 {
                value = self.nodes[value.index()].a();
                self.marks[value.index()] |= USED;
            }
            if self.marks[value.index()] & SHARED != 0 {
                self.variables.mention(self.variables.shared[value.index()], self.block, false);
            }
        }
    }
}

/// The variables, while the walk finds them.
struct Variables<'a> {
    fields: &'a mut [SlotFields],
    variables: &'a mut PrimaryMap<Variable, VariableData>,
    mentions: &'a mut PrimaryMap<Mention, MentionData>,
    shared: &'a [Variable],
    lifetime_markers: &'a mut Vec<Value>,
}

impl Variables<'_> {
    /// The variable that an access to a `ty` in a slot reads or writes whole.
    #[inline(always)]
    fn field(&mut self, body: &Body, access: &Node, slot: Slot, ty: Type) -> Option<Variable> {
        if !access.mem_flags().is_plain() {
            return None;
        }
        let offset = u32::try_from(access.offset()).ok()?;
        let newest = self.fields[slot.index()].first.expand();
        newest
            .filter(|&newest| (self.variables[newest].offset, self.variables[newest].ty) == (offset, ty))
            .or_else(|| self.other_field(body, access.a(), offset, ty))
    }

    #[inline(never)]
    fn other_field(&mut self, body: &Body, address: Value, offset: u32, ty: Type) -> Option<Variable> {
        let slot = body[address].slot();
        let fields = &mut self.fields[slot.index()];
        let mut next = fields.first;
        while let Some(variable) = next.expand() {
            let other = &self.variables[variable];
            if other.offset == offset && other.ty.bits() == ty.bits() {
                // Integers are also what copies of structs are made of, so any other type says more.
                self.variables[variable].ty = if ty.is_int() { other.ty } else { ty };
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

    #[inline(always)]
    fn mention(&mut self, variable: Variable, block: Block, writes: bool) {
        let first = &mut self.variables[variable].first_mention;
        match first.expand().map(|mention| &mut self.mentions[mention]) {
            Some(later) if later.block == block => (later.writes, later.reads_first) = (later.writes | writes, !writes),
            _ => *first = self.mentions.push(MentionData { block, writes, reads_first: !writes, next: *first }).into(),
        }
    }
}
