//! Scalar replacement: the sweep that carries out the events. Each field gets a slot, and so does each object's address.

use ir_core::{Block, Copier, MemFlags, Node, Op, Rewrite, SlotData, Type, Value};
use smallvec::SmallVec;

use super::references::{Meaning, Reference};
use super::{Action, Event, Object, Objects};
use crate::speculation::{branch_to_exit, phi_inputs};

/// The slot for a `ty`, which is new unless there is one.
fn slot(copy: &mut Copier<'_>, slot: &mut Option<Value>, ty: Type, pointer: Type) -> Value {
    *slot.get_or_insert_with(|| copy.out.slot_address(SlotData { size: ty.bytes(), align: ty.bytes() }, pointer))
}

impl Objects {
    fn replaced(&self, value: Value) -> Option<Reference> {
        self.references.of(value).filter(|reference| self.objects[reference.object].is_replaced)
    }

    fn field_slot(&mut self, copy: &mut Copier<'_>, object: Object, position: u8) -> Value {
        let (field, pointer) = (
            self.objects[object].fields.start as usize + usize::from(position),
            copy.source.ty(self.objects[object].definition),
        );
        slot(copy, &mut self.slots[field], self.fields[field].ty, pointer)
    }

    fn read_field(&mut self, copy: &mut Copier<'_>, object: Object, position: u8) -> Value {
        let slot = self.field_slot(copy, object, position);
        copy.out.push(Node::load(self.fields_of(object)[usize::from(position)].ty, slot, 0, MemFlags::new()))
    }

    fn address_slot(&mut self, copy: &mut Copier<'_>, object: Object) -> Value {
        let pointer = copy.source.ty(self.objects[object].definition);
        slot(copy, &mut self.objects[object].address, pointer, pointer)
    }

    /// What stands for an operand. If it is a reference, its object has been made.
    fn operand(&mut self, copy: &mut Copier<'_>, value: Value) -> Value {
        let Some(Reference { object, displacement, op }) = self.replaced(value) else { return copy.value(value) };
        let (slot, ty) = (self.address_slot(copy, object), copy.source.ty(value));
        let (address, displacement) =
            (copy.out.push(Node::load(ty, slot, 0, MemFlags::new())), copy.out.constant(ty, displacement.into()));
        copy.out.push(Node::new(op, ty, &[address, displacement]))
    }

    fn with_operands(&mut self, copy: &mut Copier<'_>, node: Node) -> Node {
        if node.op.arity().is_some() {
            return node.map_operands(|operand| self.operand(copy, operand));
        }
        let operands = copy.source.operand_list(&node).iter();
        let operands: SmallVec<[Value; 16]> = operands.map(|&operand| self.operand(copy, operand)).collect();
        node.with_span(copy.out.list(operands))
    }

    /// The copy of the node `value`, with the addresses of the objects that it needs.
    fn with_addresses(&mut self, copy: &mut Copier<'_>, value: Value, copied: Node) -> Node {
        let original = copy.source[value];
        let needs_any = copy.source.operands(&original).iter().any(|&operand| self.replaced(operand).is_some());
        if needs_any { self.with_operands(copy, original) } else { copied }
    }

    /// Makes an object before the node `place`.
    fn make(&mut self, copy: &mut Copier<'_>, object: Object, written: u8, place: Value) {
        let model = self.objects[object].model.expect("a phi that is replaced has one");
        let call = self.with_operands(copy, copy.source[model]);
        copy.out.copy_location(copy.source, model);
        let address = copy.out.push(call);
        for position in 0..written {
            let (value, field) = (self.read_field(copy, object, position), self.fields_of(object)[position as usize]);
            copy.out.push(Node::store(address, field.offset, value, field.flags));
        }
        let slot = self.address_slot(copy, object);
        copy.out.push(Node::store(slot, 0, address, MemFlags::new()));
        copy.out.copy_location(copy.source, place);
    }

    /// Makes the objects that escape at a node, and returns its other events.
    fn reach(&mut self, copy: &mut Copier<'_>, value: Value) -> SmallVec<[Event; 4]> {
        let mut others = SmallVec::new();
        while let Some(&event) = self.events.get(self.next_event).filter(|event| event.node == value) {
            match event.action {
                Action::Make(written) => self.make(copy, event.object, written, value),
                _ => others.push(event),
            }
            self.next_event += 1;
        }
        others
    }

    /// Hands the fields of objects to the phis behind a jump, all at once.
    fn pass(&mut self, copy: &mut Copier<'_>, events: &[Event]) {
        let mut stores = SmallVec::<[Node; 16]>::new();
        for event in events {
            let Action::Pass(phi, written) = event.action else { unreachable!("a terminator has no other events") };
            for position in 0..written {
                let value = self.read_field(copy, event.object, position);
                stores.push(Node::store(self.field_slot(copy, phi, position), 0, value, MemFlags::new()));
            }
        }
        for store in stores {
            copy.out.push(store);
        }
    }
}

impl Rewrite for Objects {
    fn promotes_slots(&self) -> bool {
        false
    }

    fn enter(&mut self, copy: &mut Copier<'_>, block: Block) {
        self.next_event = self.events.partition_point(|event| event.node.as_u32() < copy.source.node_span(block).start);
    }

    fn node(&mut self, copy: &mut Copier<'_>, value: Value, node: Node) -> Value {
        let (events, original) = (self.reach(copy, value), copy.source[value]);
        // A call keeps all of its results.
        let is_dead = !self.is_live[if original.op == Op::Result { original.a() } else { value }];
        match (self.references.meanings[value], events.first()) {
            (Meaning::Answer(bits), _) => copy.out.constant(node.ty, bits.into()),
            // Each use takes the address from its slot. The sweep may keep a dead load, which must not go by the zero.
            _ if self.replaced(value).is_some() || is_dead && node.ty != Type::Void => copy.out.constant(node.ty, 0),
            (_, Some(&Event { action: Action::Access(position), object, .. })) => {
                let slot = self.field_slot(copy, object, position);
                let access = match original.op {
                    Op::Load => Node::load(node.ty, slot, 0, MemFlags::new()),
                    _ => Node::store(slot, 0, self.operand(copy, original.b()), MemFlags::new()),
                };
                copy.out.push(access)
            }
            (_, Some(_)) => branch_to_exit(copy, value, &node, |copy, operands| {
                for event in &events {
                    let Action::MakeInExit(written) = event.action else { unreachable!("a guard has no other events") };
                    self.make(copy, event.object, written, value);
                }
                operands.iter().map(|&operand| self.operand(copy, operand)).collect()
            }),
            _ => {
                let node = self.with_addresses(copy, value, node);
                copy.out.emit(node)
            }
        }
    }

    fn terminator(&mut self, copy: &mut Copier<'_>, block: Block, node: Node) -> Node {
        let (source, terminator) = (copy.source, copy.source.terminator(block));
        let passes = self.reach(copy, terminator);
        for (phi, input) in phi_inputs(source, block) {
            if self.is_live[phi] && self.replaced(phi).is_none() && self.replaced(input).is_some() {
                let address = self.operand(copy, input);
                copy.replace_below(input, address);
            }
        }
        self.pass(copy, &passes);
        self.with_addresses(copy, terminator, node)
    }
}
