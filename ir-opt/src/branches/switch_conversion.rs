//! Switch conversion: a switch that only picks constants becomes a look-up in a table.
//!
//! The table is packed into a few words, so it takes no memory and no load. Linear: it has a bounded size.

use ir_core::{Block, Body, Destination, Draft, EntityVec, IntCond, Node, NodeWriter, Op, Type, Value};
use smallvec::SmallVec;

use super::is_plain_join;

/// How many words the tables of one switch may have together. Each after the first costs a selection.
const MAX_WORDS: usize = 4;
const MAX_ENTRIES: usize = 64 * MAX_WORDS;

/// The constants that a phi gets, each as a field that holds its distance from `base`.
struct Table {
    phi: Value,
    base: u64,
    field_bits: u32,
    words: SmallVec<[u64; MAX_WORDS]>,
}

/// Converts the switch that ends `head`, if it can. It marks the blocks that it takes.
#[inline(never)]
pub(super) fn convert(draft: &mut Draft, head: Block, word: Type, is_taken: &mut EntityVec<Block, bool>) -> Option<()> {
    let body = draft.body();
    let switch = &body[body.terminator(head)];
    let (selector, cases) = (switch.a(), body.cases(switch));
    let (low, high, ty) = (cases.first()?.low, cases.last()?.high, body.ty(selector));
    (ty.is_int() && high - low < (MAX_ENTRIES as u64 - 1).min(ty.mask() as u64) && !is_taken[head]).then_some(())?;
    (draft.edges(head).len() == body.successors(head).len()).then_some(())?;

    let onward = |successor: usize| edge_after_empty_arm(draft, head, successor);
    let first =
        onward(cases[0].successor as usize).filter(|to| is_plain_join(body, to.block) && !is_taken[to.block])?;
    let position_in_join = |successor| onward(successor).filter(|to| to.block == first.block).map(|to| to.position);
    // The default has the entry after the last, or else keeps a branch.
    let default = position_in_join(0);
    let entries = (low..=high).map(|selector| position_in_join(body.switch_target(switch, selector)));
    let entries: SmallVec<[u32; MAX_ENTRIES]> = entries.chain(default.map(Some)).collect::<Option<_>>()?;
    let tables = tables(body, first.block, &entries, word)?;

    is_taken[head] = true;
    is_taken[first.block] = true;
    let mut distance = draft.binary_const(Op::Sub, selector, low.into());
    let last = entries.len() as u128 - 1;
    let mut test = None;
    if default.is_some() {
        distance = draft.binary_const(Op::UMin, distance, last);
    } else {
        let has_entry = draft.icmp_const(IntCond::Ule, distance, last);
        let other = draft.destination(draft.edge(head, 0));
        test = Some(draft.end_block_with(Node::new(Op::Branch, Type::Void, &[has_entry]), &[first, other]));
    }
    let index = draft.resize(Op::Zext, word, distance);
    for table in tables {
        let found = table.look_up(draft, index);
        draft.set_phi_operand(table.phi, first.position, found);
    }
    let mut next = draft.end_block(first);
    if let Some(test) = test {
        draft.redirect(draft.edge(test, 0), Destination { block: next, position: 0 });
        next = test;
    }
    draft.decide(head, 0);
    draft.redirect(draft.edge(head, 0), Destination { block: next, position: 0 });
    Some(())
}

/// Where a successor of `head` goes, if it does nothing else, and no pass has put anything on the way.
fn edge_after_empty_arm(draft: &Draft, head: Block, successor: usize) -> Option<Destination> {
    let body = draft.body();
    let arm = body.successors(head)[successor];
    let is_empty = body.values(arm).all(|value| body[value].op.is_leaf() || body[value].op == Op::Jump);
    (is_empty && body.label(arm).is_none() && draft.destination(draft.edge(head, successor)).block == arm)
        .then(|| draft.destination(draft.edge(arm, 0)))
        .filter(|to| body.successors(arm) == [to.block])
}

/// A table for each phi of `join` whose inputs at the positions in `entries` differ.
fn tables(body: &Body, join: Block, entries: &[u32], word: Type) -> Option<SmallVec<[Table; MAX_WORDS]>> {
    let (mut tables, mut words) = (SmallVec::new(), 0);
    for phi in body.phis(join) {
        let inputs = entries.iter().map(|&position| body.operands(&body[phi])[position as usize]);
        if inputs.clone().min() != inputs.clone().max() {
            let constants = inputs.map(|input| (body[input].op == Op::Const).then(|| body[input].bits()));
            let constants: SmallVec<[u64; MAX_ENTRIES]> = constants.collect::<Option<_>>()?;
            let table = Table::pack(phi, body.ty(phi), &constants, word)?;
            words += table.words.len();
            (words <= MAX_WORDS).then_some(())?;
            tables.push(table);
        }
    }
    Some(tables)
}

impl Table {
    fn pack(phi: Value, ty: Type, constants: &[u64], word: Type) -> Option<Table> {
        (ty.is_int_or_bool() && ty.bits() <= word.bits()).then_some(())?;
        let field = |constant: u64, base: u64| constant.wrapping_sub(base) & ty.mask() as u64;
        let bits_from = |base: u64| {
            let all = constants.iter().fold(1, |all, &constant| all | field(constant, base));
            (all.ilog2() + 1).next_power_of_two()
        };
        let least = constants.iter().copied().min_by_key(|&constant| ty.signed(constant.into()))?;
        let base = if ty.is_int() && bits_from(least) < bits_from(0) { least } else { 0 };
        let field_bits = bits_from(base);
        let pack = |chunk: &[u64]| {
            chunk.iter().zip(0..).fold(0, |word, (&constant, at)| word | field(constant, base) << (at * field_bits))
        };
        let words = constants.chunks((word.bits() / field_bits) as usize).map(pack);
        (words.len() <= MAX_WORDS).then(|| Table { phi, base, field_bits, words: words.collect() })
    }

    fn look_up(&self, draft: &mut Draft, index: Value) -> Value {
        let (ty, word_ty) = (draft.ty(self.phi), draft.ty(index));
        let offset = draft.binary_const(Op::Mul, index, self.field_bits.into());
        let mut word = draft.constant(word_ty, self.words[0].into());
        for (&bits, number) in self.words.iter().zip(0..).skip(1) {
            let is_reached = draft.icmp_const(IntCond::Uge, offset, (number * word_ty.bits()).into());
            let later = draft.constant(word_ty, bits.into());
            word = draft.select(is_reached, later, word);
        }
        // A shift takes its count modulo the width.
        let shifted = draft.binary(Op::LShr, word, offset);
        let field = draft.binary_const(Op::And, shifted, (1 << self.field_bits) - 1);
        if ty == Type::Bool {
            return draft.icmp_const(IntCond::Ne, field, 0);
        }
        let field = draft.resize(Op::Zext, ty, field);
        draft.binary_const(Op::Add, field, self.base.into())
    }
}
