//! Memory that is used again: slots that live for a few statements, and objects that change their alias class.

use ir_core::{IntCond, MemFlags, NoWrap, Node, NodeWriter, Op, Type};

use super::function::{Function, Item};
use super::loops::Counter;
use super::memory::{Lifetime, Pointer};

impl Function<'_, '_> {
    /// A few slots, each alive for some statements, so that they may share their room with one another and with others.
    pub(super) fn scoped_slots(&mut self) {
        let mut slot = None;
        for _ in 0..=self.below(3) {
            // Starting the same slot again shows whether anything is taken to have survived in it.
            let (value, room, align) = slot.filter(|_| self.one_in(3)).unwrap_or_else(|| {
                let (room, align) = (self.pick(&[48, 16, 8, 64, 200]), self.pick(&[16, 16, 1, 64]));
                (self.slot(room, align), room, align)
            });
            slot = Some((value, room, align));
            let outer = self.scope.len();
            self.node(Op::LifetimeStart, Type::Void, &[value]);
            let address = if self.one_in(2) { self.unary(Op::Opaque, value) } else { value };
            self.initialize(Pointer { room, align, ..Pointer::plain(address, Lifetime::Statement) });
            self.statements();
            let last = self.push(Node::load(Type::I64, address, 0, MemFlags::default()));
            self.observe(last);
            self.scope.truncate(outer);
            if !self.one_in(8) {
                self.node(Op::LifetimeEnd, Type::Void, &[value]);
            }
        }
        if self.one_in(16) {
            self.push(Node::NOP);
        }
    }

    /// Stores to one place in two alias classes by turns, through pointers that do not look related. Each load is in the
    /// class of the last store. The place is left in the root class, which every later load may see.
    pub(super) fn retype(&mut self) {
        let ty = self.program.ty_where(|ty| ty.is_int());
        let is_fit = |pointer: &Pointer| pointer.is_writable && pointer.flags == MemFlags::default();
        let Some(place) = self.pointer(ty.bytes() as usize, is_fit) else { return };
        let views = self
            .program
            .shared
            .classes
            .map(|class| (self.unary(Op::Opaque, place.value), MemFlags::default().in_class(class)));
        let values = [(); 2].map(|()| self.leaf(ty));
        let turns: Vec<[usize; 3]> = (0..2 + self.below(3)).map(|_| [2, 2, 3].map(|ways| self.below(ways))).collect();
        let take_turns = |f: &mut Self| {
            for &[view, value, chance] in &turns {
                let (address, flags) = views[view];
                f.push(Node::store(address, 0, values[value], flags));
                if chance == 0 {
                    let seen = f.push(Node::load(ty, address, 0, flags));
                    f.observe(seen);
                }
            }
        };
        if self.one_in(2) {
            let rounds = self.most_rounds(&[3, 20]);
            let [start, step] = [0, 1].map(|number| self.out.constant(Type::I32, number));
            let (bound, promise) = (self.maybe_hidden(Type::I32, rounds as u128), NoWrap::SIGNED);
            let counter =
                Counter { start, step, promise, cond: IntCond::Slt, bound, lead: 0, tests_first: true, rounds };
            self.repeat(counter, |f, _| take_turns(f));
        } else {
            take_turns(self);
        }
        let last = self.push(Node::load(ty, place.value, 0, MemFlags::default()));
        self.push(Node::store(place.value, 0, last, MemFlags::default()));
        self.observe(last);
        self.scope.push(Item::Value(last));
    }
}
