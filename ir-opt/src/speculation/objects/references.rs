//! Finds the objects, the values that are their addresses with a tag or an offset, and the uses of those.

use alloc::vec::Vec;

use ir_core::{Block, Body, CallFlags, EntityVec, GuardExit, Node, Op, Span, Value};

use super::{Object, ObjectData, Objects, can_delay_allocation};
use crate::speculation::ranges::{Bounds, Width, forward};

/// The address of an object plus a constant.
#[derive(Clone, Copy, Debug)]
pub(super) struct Reference {
    pub object: Object,
    pub displacement: u64,
    /// `Or` or `Add`, whichever the program has used, so that its own untagging cancels it.
    pub op: Op,
}

/// What a value has to do with the objects.
#[derive(Clone, Copy, Debug)]
pub(super) enum Meaning {
    Nothing,
    Reference(Reference),
    /// It tests a reference, as for its tag, with the same result wherever the object lies.
    Answer(u64),
}

/// Of the uses at one node, those that make the object come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Usage {
    Escape,
    /// In the state of a guard.
    State,
    /// As the address of a plain load or store, at an offset from the object's start.
    Access(i32),
    /// As an input of a phi that is an object.
    Input(Object),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Use {
    pub object: Object,
    /// For the input of a phi, the terminator of the predecessor.
    pub node: Value,
    pub usage: Usage,
    pub block: Block,
}

#[derive(Debug, Default)]
pub(super) struct References {
    pub meanings: EntityVec<Value, Meaning>,
    /// In order.
    pub uses: Vec<Use>,
}

impl References {
    pub(super) fn of(&self, value: Value) -> Option<Reference> {
        if let Meaning::Reference(reference) = self.meanings[value] { Some(reference) } else { None }
    }

    /// What a node with a constant computes from a reference, if that does not depend on the address.
    fn derive(&self, body: &Body, node: &Node) -> Option<Meaning> {
        use Op::*;
        matches!(node.op, Add | And | Or | Xor | LShr | AShr | Shl | ICmp).then_some(())?;
        let (reference, constant) = (self.of(node.a())?, body.constant(node.b())? as u64);
        let width = Width::of(body.ty(node.a()))?;
        let (tag, address_bits) = (reference.displacement, CallFlags::ALLOCATED_BITS & width.mask());
        let (op, displacement) = match (node.op, constant & address_bits) {
            (Add, _) => (Add, tag.wrapping_add(constant) & width.mask()),
            _ if tag & address_bits != 0 => return None,
            (Or, 0) => (Or, tag | constant),
            (Xor, 0) => (Or, tag ^ constant),
            (And, kept) if kept == address_bits => (Or, tag & constant),
            _ => {
                let tagged = Bounds { ones: tag, possible: tag | address_bits, umin: tag + 1, ..width.any() };
                let (tagged, constant) = (width.sharpen(tagged)?, width.exactly(constant));
                let answer = match node.op {
                    ICmp => tagged.compare(node.int_cond(), &constant)?.into(),
                    _ => forward(node, width, width, tagged, constant).constant()?,
                };
                return Some(Meaning::Answer(answer));
            }
        };
        Some(Meaning::Reference(Reference { displacement, op, ..reference }))
    }

    fn note_uses(&mut self, body: &Body, block: Block, user: Value) {
        let node = &body[user];
        for (position, &operand) in body.operands(node).iter().enumerate() {
            let Some(Reference { object, displacement, .. }) = self.of(operand) else { continue };
            let usage = match node.op {
                Op::Load | Op::Store if position == 0 && node.mem_flags().is_plain() => {
                    let offset = body.ty(operand).signed(displacement.into()) + i128::from(node.offset());
                    offset.try_into().map_or(Usage::Escape, Usage::Access)
                }
                Op::Guard if position > 1 && node.guard_exit() == GuardExit::Jump => Usage::State,
                _ => Usage::Escape,
            };
            self.uses.push(Use { object, node: user, usage, block });
        }
    }

    /// Whether all these inputs of a phi are references with one displacement.
    fn agree(&self, inputs: &[Value]) -> bool {
        let displacement = |&input: &Value| self.of(input).map(|reference| reference.displacement);
        displacement(&inputs[0]).is_some() && inputs.iter().all(|input| displacement(input) == displacement(&inputs[0]))
    }
}

impl Objects {
    /// Returns false if it has ruled out a phi that it had taken for an object.
    pub(super) fn find_objects(&mut self, body: &Body) -> bool {
        self.references.meanings.reset(body.nodes().len(), Meaning::Nothing);
        self.references.uses.clear();
        self.objects.clear();
        for block in body.blocks() {
            for value in body.values(block) {
                if self.is_live[value] {
                    self.references.meanings[value] = self.meaning(body, block, value);
                }
            }
        }
        let mut is_settled = true;
        for (block, phi) in body.blocks().flat_map(|block| body.phis(block).map(move |phi| (block, phi))) {
            let (inputs, own) = (body.operand_list(&body[phi]), self.references.of(phi));
            self.stays[phi] |= own.is_some() && !self.references.agree(inputs);
            is_settled &= !(own.is_some() && self.stays[phi]);
            for (&input, &block) in inputs.iter().zip(body.predecessors(block)).filter(|_| self.is_live[phi]) {
                let usage = own.map_or(Usage::Escape, |own| Usage::Input(own.object));
                let at_jump = |it: Reference| Use { object: it.object, node: body.terminator(block), usage, block };
                self.references.uses.extend(self.references.of(input).map(at_jump));
            }
        }
        self.references.uses.sort_unstable();
        is_settled
    }

    fn meaning(&mut self, body: &Body, block: Block, value: Value) -> Meaning {
        let node = &body[value];
        if node.op == Op::Phi {
            let (inputs, from) = (body.operand_list(node), body.predecessors(block));
            let is_object = !self.stays[value]
                && !self.is_cold[block]
                && self.references.agree(&inputs[..from.partition_point(|&from| from < block)]);
            let first = self.references.of(inputs[0]).filter(|_| is_object);
            let own = |first| Meaning::Reference(Reference { object: self.add_object(value, block, None), ..first });
            return first.map_or(Meaning::Nothing, own);
        }
        self.references.derive(body, node).unwrap_or_else(|| {
            self.references.note_uses(body, block, value);
            if !can_delay_allocation(node) || self.stays[value] {
                return Meaning::Nothing;
            }
            let object = self.add_object(value, block, Some(value));
            Meaning::Reference(Reference { object, displacement: 0, op: Op::Add })
        })
    }

    fn add_object(&mut self, definition: Value, home: Block, model: Option<Value>) -> Object {
        let fields = Span::default();
        self.objects.push(ObjectData { definition, home, model, fields, is_replaced: false, address: None })
    }
}
