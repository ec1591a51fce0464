//! Partial escape analysis and scalar replacement: an object is made only where it escapes, and is its fields until then.
//!
//! An object is an [allocation](CallFlags::ALLOCATE), or a phi of objects that are made alike and are dead behind it.
//! [`references`] finds them and their uses, [`flow`] follows each from its definition to where it escapes, and
//! [`replacement`] puts its fields in slots, which the next sweep promotes. No path makes more objects than before, and
//! none makes one twice. Needs a canonical body. Linear, by a budget. After Stadler and others, "Partial Escape Analysis
//! and Scalar Replacement for Java", 2014.

mod flow;
mod references;
mod replacement;

use alloc::vec::Vec;

use cranelift_entity::{PrimaryMap, entity_impl};
use ir_core::{Block, Body, CallFlags, CalleeFlags, EntityVec, MemFlags, Module, Node, Op, Span, Type, Value};

use self::flow::Flow;
use self::references::References;
use super::liveness::LiveValues;
use crate::coldness::Coldness;

/// How often the analysis starts again, without the phis that it has found it cannot replace.
const MAX_ATTEMPTS: usize = 8;
/// How many blocks and uses it may visit for each node of the body.
const BUDGET_PER_NODE: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Object(u32);
entity_impl!(Object);

#[derive(Clone, Copy, Debug)]
struct ObjectData {
    /// The allocation or the phi, and its block.
    definition: Value,
    home: Block,
    /// The allocation to copy. A phi has none until an input has been found to be virtual.
    model: Option<Value>,
    /// Its places in [`Objects::fields`], in the order in which they are first written.
    fields: Span,
    is_replaced: bool,
    /// The slot that has its address once it is made.
    address: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Field {
    offset: i32,
    ty: Type,
    flags: MemFlags,
}

/// What becomes of an object at a node. The first two count the fields that have been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Action {
    /// It is made before the node.
    Make(u8),
    /// It is made in the exit of a guard.
    MakeInExit(u8),
    /// The node loads or stores the field at a position.
    Access(u8),
    /// A jump hands so many fields to a phi.
    Pass(Object, u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    node: Value,
    action: Action,
    object: Object,
}

/// Whether a sweep with [`Objects`] as its rewrite would gain anything.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prospect {
    Gains,
    Nothing,
    OutOfBudget,
}

#[derive(Debug, Default)]
pub(crate) struct Objects {
    is_cold: Coldness,
    is_live: LiveValues,
    references: References,
    flow: Flow,
    /// The allocations and phis that an earlier attempt has ruled out.
    stays: EntityVec<Value, bool>,
    objects: PrimaryMap<Object, ObjectData>,
    fields: Vec<Field>,
    /// In order, once the plan is made.
    events: Vec<Event>,
    /// For the sweep: the slot of each field, and the first event that it has not passed.
    slots: Vec<Option<Value>>,
    next_event: usize,
}

/// One with a handler or a stack map stays.
pub(crate) fn can_delay_allocation(node: &Node) -> bool {
    node.op == Op::Call && node.call_flags() - CallFlags::NO_INLINE == CallFlags::ALLOCATE
}

impl Objects {
    pub(crate) fn plan(&mut self, module: &Module, body: &Body) -> Prospect {
        self.is_cold.compute(body);
        let hot_values = body.blocks().filter(|&block| !self.is_cold[block]).flat_map(|block| body.values(block));
        // A second return would find the objects virtual that have been made since the first.
        let returns_twice =
            |node: &Node| node.op == Op::Call && module[node.sig()].flags.contains(CalleeFlags::RETURNS_TWICE);
        if !hot_values.map(|value| &body[value]).any(can_delay_allocation) || body.nodes().iter().any(returns_twice) {
            return Prospect::Nothing;
        }
        self.is_live.compute(body);
        self.stays.reset(body.nodes().len(), false);
        self.flow.budget = BUDGET_PER_NODE * body.nodes().len();
        for _ in 0..MAX_ATTEMPTS {
            if !self.find_objects(body) {
                continue;
            } else if self.follow_objects(body).is_none() {
                break;
            } else if self.check_phis(body) {
                self.events.retain(|event| self.objects[event.object].is_replaced);
                self.events.sort_unstable();
                self.slots.clear();
                self.slots.resize(self.fields.len(), None);
                return if self.objects.values().any(|it| it.is_replaced) {
                    Prospect::Gains
                } else {
                    Prospect::Nothing
                };
            }
        }
        Prospect::OutOfBudget
    }

    fn fields_of(&self, object: Object) -> &[Field] {
        &self.fields[self.objects[object].fields.range()]
    }

    /// Rules out the phis whose inputs are not alike. Returns whether this attempt has ruled out nothing.
    fn check_phis(&mut self, body: &Body) -> bool {
        for position in 0..self.events.len() {
            let Event { action: Action::Pass(phi, written), object, .. } = self.events[position] else { continue };
            let call =
                |object| self.objects[object].model.map(|call| (body[call].sig(), body.operand_list(&body[call])));
            let is_alike =
                call(object) == call(phi) && self.fields_of(object)[..written.into()] == *self.fields_of(phi);
            let phi = self.objects[phi].definition;
            self.stays[phi] |= !is_alike;
        }
        !self.objects.values().any(|object| self.stays[object.definition])
    }
}
