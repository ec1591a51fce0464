//! The backward walk of a sweep: which nodes are live, and which slots can be promoted.
//!
//! A slot is promoted when its address is used only by plain loads and stores, each of which lies within it and
//! either matches another in offset and type or does not overlap it. Each such field becomes a variable.

use cranelift_entity::PrimaryMap;
use cranelift_entity::packed_option::PackedOption;

use crate::analysis::Dominators;
use crate::{Block, Body, EntityVec, Node, Op, OpClass, Slot, Type, Value};

/// More fields than this make a slot an array, which stays in memory.
const MAX_FIELDS: u8 = 32;

entities! {
    /// A field of a slot.
    Variable "var";
    /// What one block does with one variable.
    Mention "mention";
}

/// What the forward walk does with a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is dead, or is copied in another way.
    Skipped,
    Copied,
    /// It is a load or a store of a promoted variable.
    Access(Variable),
}

/// What is known of a node: one of the constants, or `FIRST_VARIABLE` plus the variable that it accesses.
type Mark = u32;
const DEAD: Mark = 0;
/// It is used, and is a leaf, a phi or a parameter.
const USED: Mark = 1;
const COPIED: Mark = 2;
const FIRST_VARIABLE: Mark = 3;

#[derive(Clone, Copy, Debug)]
pub struct VariableData {
    pub ty: Type,
    pub is_promoted: bool,
    offset: u32,
    /// The node of its slot's address.
    address: Value,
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
}

impl Survey {
    pub fn run(&mut self, body: &Body, dominators: &Dominators) {
        self.marks.reset(body.nodes().len(), DEAD);
        self.fields.reset(body.slots().len(), SlotFields::default());
        self.variables.clear();
        self.mentions.clear();

        for &block in dominators.preorder().iter().rev() {
            // A phi at the top of a loop is seen last, so what it gets around the loop counts as live.
            for &header in body.successors(block).iter().filter(|&&to| dominators.is_retreating(block, to)) {
                let position = body.edge_position(block, header);
                body.phis(header).for_each(|phi| self.mark_used(body.operands(&body[phi])[position]));
            }
            for value in body.values(block).rev() {
                self.visit(body, block, value);
            }
        }
        for variable in self.variables.values_mut() {
            variable.is_promoted = self.marks[variable.address] == DEAD;
        }
    }

    #[inline]
    fn visit(&mut self, body: &Body, block: Block, value: Value) {
        let node = &body[value];
        if self.marks[value] == DEAD && !node.is_required() && node.op != Op::Result {
            return;
        }
        if matches!(node.op, Op::Load | Op::Store)
            && body[node.a()].op == Op::SlotAddr
            && let Some(variable) = self.field(body, node)
        {
            self.marks[value] = FIRST_VARIABLE + variable.as_u32();
            if node.op == Op::Store {
                self.mark_used(node.b());
            }
            return self.mention(variable, block, node.op == Op::Store);
        }
        if node.op.class() != OpClass::Leaf && !matches!(node.op, Op::Phi | Op::Param) {
            self.marks[value] = COPIED;
        }
        for &operand in body.operands(node) {
            self.mark_used(operand);
        }
    }

    /// Keeps the mark of a node that has been visited, as one that a phi gets around a loop has.
    #[inline]
    fn mark_used(&mut self, value: Value) {
        self.marks[value] = self.marks[value].max(USED);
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
            if other.offset == offset && other.ty == ty {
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
        let variable =
            self.variables.push(VariableData { ty, is_promoted: false, offset, address, next_field, first_mention });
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
        match self.marks[value] {
            DEAD | USED => Role::Skipped,
            COPIED => Role::Copied,
            mark => {
                let variable = Variable::from_u32(mark - FIRST_VARIABLE);
                if self.variables[variable].is_promoted { Role::Access(variable) } else { Role::Copied }
            }
        }
    }

    /// Whether a phi is live. One that feeds only phis around a loop may count as live without being so.
    #[inline]
    pub fn is_live(&self, phi: Value) -> bool {
        self.marks[phi] != DEAD
    }

    /// The blocks that access a variable, in preorder.
    #[inline]
    pub fn mentions(&self, variable: Variable) -> impl Iterator<Item = &MentionData> + Clone {
        let mention = |mention: PackedOption<Mention>| mention.map(|mention| &self.mentions[mention]);
        core::iter::successors(mention(self.variables[variable].first_mention), move |before| mention(before.next))
    }
}
