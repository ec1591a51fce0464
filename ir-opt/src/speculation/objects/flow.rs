//! Follows each object through the blocks in which it is live, and finds where it must be made.
//!
//! It is virtual until it escapes. At a join it stays so if the same fields have been written on every way in.

use alloc::vec::Vec;

use ir_core::{Block, Body, EntityVec, Op, Span, Value};

use super::references::{Usage, Use};
use super::{Action, Event, Field, Object, ObjectData, Objects};

const MAX_FIELDS: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// So many of its fields have been written.
    Virtual(u8),
    Made,
}

#[derive(Clone, Copy, Debug, Default)]
struct BlockFacts {
    /// The latest object that has been found to be live at the start.
    live: Option<Object>,
    /// Its state there, once a way in has been followed.
    on_entry: Option<State>,
}

#[derive(Debug, Default)]
pub(super) struct Flow {
    /// How many more blocks and uses may be visited.
    pub budget: usize,
    facts: EntityVec<Block, BlockFacts>,
    /// Where the current object is defined or live, in order.
    blocks: Vec<Block>,
}

impl Objects {
    /// Notes the events of all objects. `None` if the budget runs out.
    pub(super) fn follow_objects(&mut self, body: &Body) -> Option<()> {
        self.flow.facts.reset(body.block_count(), BlockFacts::default());
        self.fields.clear();
        self.events.clear();
        let uses = core::mem::take(&mut self.references.uses);
        let mut rest = &uses[..];
        let outcome = self.objects.keys().try_for_each(|object| {
            let own = rest.split_off(..rest.partition_point(|it| it.object == object));
            self.follow(body, object, own.expect("it is a part of the rest"))
        });
        self.references.uses = uses;
        outcome
    }

    fn follow(&mut self, body: &Body, object: Object, uses: &[Use]) -> Option<()> {
        let ObjectData { definition, home, model, fields: inherited, .. } = self.objects[object];
        if model.is_none() {
            self.stays[definition] = true;
            return Some(());
        }
        self.find_live_blocks(body, object, uses);
        // A phi has the fields of an input, and all of them are written.
        let start = self.fields.len();
        self.fields.extend_from_within(inherited.range());
        self.objects[object].fields = Span::between(start, self.fields.len());
        self.flow.facts[home].on_entry = Some(State::Virtual(inherited.len as u8));

        // The walk that changes no state has the right events.
        let first_event = self.events.len();
        loop {
            self.flow.budget = self.flow.budget.checked_sub(self.flow.blocks.len() + uses.len())?;
            self.events.truncate(first_event);
            self.objects[object].is_replaced = body[definition].op == Op::Phi;
            if !self.walk(body, object, uses) {
                break;
            }
        }
        self.hand_on_model(object, first_event);
        Some(())
    }

    fn find_live_blocks(&mut self, body: &Body, object: Object, uses: &[Use]) {
        let home = self.objects[object].home;
        let Flow { facts, blocks, .. } = &mut self.flow;
        blocks.clear();
        let mut add = |blocks: &mut Vec<Block>, block: Block| {
            if block != home && facts[block].live != Some(object) {
                facts[block] = BlockFacts { live: Some(object), on_entry: None };
                blocks.push(block);
            }
        };
        uses.iter().for_each(|it| add(blocks, it.block));
        let mut visited = 0;
        while let Some(&block) = blocks.get(visited) {
            body.predecessors(block).iter().for_each(|&from| add(blocks, from));
            visited += 1;
        }
        blocks.push(home);
        blocks.sort_unstable();
    }

    fn is_live_at(&self, object: Object, block: Block) -> bool {
        self.flow.facts[block].live == Some(object)
    }

    /// Visits each block once. Returns whether a state has changed that an earlier visit has relied on.
    fn walk(&mut self, body: &Body, object: Object, mut uses: &[Use]) -> bool {
        let mut has_changed = false;
        for position in 0..self.flow.blocks.len() {
            let block = self.flow.blocks[position];
            let mut state = self.flow.facts[block].on_entry.expect("a block comes after one of its predecessors");
            while let Some((&first, rest)) = uses.split_first().filter(|(first, _)| first.block == block) {
                (state, uses) = (self.step(body, first, rest, state), rest);
            }
            let dies = |&to: &Block| !self.is_live_at(object, to) && !self.is_cold[to];
            let ends_here = body.successors(block).is_empty() || body.successors(block).iter().any(dies);
            self.objects[object].is_replaced |= ends_here && state != State::Made && !self.is_cold[block];

            for &to in body.successors(block) {
                if self.is_live_at(object, to) {
                    has_changed |= self.cross_edge(body, object, (block, to), state);
                }
            }
        }
        has_changed
    }

    /// Returns whether the state of the successor was another before.
    fn cross_edge(&mut self, body: &Body, object: Object, (from, to): (Block, Block), state: State) -> bool {
        let before = self.flow.facts[to].on_entry;
        let merged = if before.is_none_or(|before| before == state) { state } else { State::Made };
        self.flow.facts[to].on_entry = Some(merged);
        if let (State::Virtual(written), State::Made) = (state, merged) {
            let (node, definition) = (body.terminator(from), self.objects[object].definition);
            self.events.push(Event { node, action: Action::Make(written), object });
            // The edge of an indirect jump has no room for code.
            self.stays[definition] |= body[node].op != Op::Jump;
        }
        before.is_some_and(|before| before != merged)
    }

    /// The state after a use. `rest` are the later ones.
    fn step(&mut self, body: &Body, Use { object, node, usage, block }: Use, rest: &[Use], state: State) -> State {
        if let Usage::Input(phi) = usage {
            // A phi takes the object over, so nothing else may go on with it.
            let is_taken_over = state != State::Made
                && body[node].op == Op::Jump
                && !self.is_live_at(object, self.objects[phi].home)
                && rest.first().is_none_or(|next| next.node != node);
            let phi = self.objects[phi].definition;
            self.stays[phi] |= !is_taken_over;
            self.objects[object].is_replaced = true;
        }
        let State::Virtual(written) = state else { return state };
        let (action, state) = match usage {
            Usage::State => (Action::MakeInExit(written), state),
            Usage::Input(phi) => (Action::Pass(phi, written), state),
            Usage::Access(offset) if let Some(field) = self.field_for(body, object, node, offset, written) => {
                // Even if it is made in the end, its fields are in registers for a while.
                self.objects[object].is_replaced |=
                    field < written && block != self.objects[object].home && !self.is_cold[block];
                (Action::Access(field), State::Virtual(written.max(field + 1)))
            }
            Usage::Access(_) | Usage::Escape => (Action::Make(written), State::Made),
        };
        let event = Event { node, action, object };
        if self.events.last() != Some(&event) {
            self.events.push(event);
        }
        state
    }

    /// The position of the field that an access touches, if that has been written or is the next to be.
    fn field_for(&mut self, body: &Body, object: Object, access: Value, offset: i32, written: u8) -> Option<u8> {
        let (access, known) = (&body[access], self.fields_of(object));
        let (is_load, flags) = (access.op == Op::Load, access.mem_flags());
        let field = Field { offset, ty: if is_load { access.ty } else { body.ty(access.b()) }, flags };
        let bytes = |field: &Field| i64::from(field.offset)..i64::from(field.offset) + i64::from(field.ty.bytes());
        let overlaps = |other: &Field| bytes(other).start < bytes(&field).end && bytes(&field).start < bytes(other).end;
        let position = known.iter().position(overlaps).unwrap_or(known.len()) as u8;
        (position < written + u8::from(!is_load) && position < MAX_FIELDS).then_some(())?;
        match known.get(usize::from(position)) {
            Some(other) => (bytes(other) == bytes(&field) && (is_load || other.flags == flags)).then_some(position),
            None => {
                self.fields.push(field);
                self.objects[object].fields.len += 1;
                Some(position)
            }
        }
    }

    /// Tells the phis that an object goes to what they are, unless another has.
    fn hand_on_model(&mut self, object: Object, first_event: usize) {
        for position in first_event..self.events.len() {
            if let Action::Pass(phi, written) = self.events[position].action
                && self.objects[phi].model.is_none()
            {
                let fields = Span { len: written.into(), ..self.objects[object].fields };
                (self.objects[phi].model, self.objects[phi].fields) = (self.objects[object].model, fields);
            }
        }
    }
}
