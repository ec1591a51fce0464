//! Straight-line vectorization (SLP): stores to neighbouring places become one, and what they store is computed in lanes.
//!
//! Needs a canonical body, and comes last, since vectors hide their lanes from the other passes. It works on a
//! [`window`] of a block at a time. From each row of stores it grows a [`tree`] of [`packs`], and it keeps a window's trees
//! if enough scalar nodes then die. A sweep [writes](write) the vectors, and leaves those nodes behind unused. Linear,
//! since a window has a bounded size. Larsen and Amarasinghe, "Exploiting Superword Level Parallelism with Multimedia
//! Instruction Sets", 2000.

mod packs;
mod savings;
mod tree;
mod window;
mod write;

use alloc::vec::Vec;

use ir_core::{Block, Body, Module, Op, Type, Value};

use self::packs::{Mark, Packs};
use self::savings::Savings;
use self::tree::Tree;
use self::window::{Access, Window};
use crate::Expansions;
use crate::coldness::Coldness;
use crate::loops::InductionVariables;

/// How many instructions a window must save to be worth a sweep, in a loop and elsewhere.
const MIN_SAVING_IN_LOOP: i32 = 3;
const MIN_SAVING: i32 = 8;
/// A pair of integers gains less than it can lose, when its vector load waits for two scalar stores.
const MIN_INTEGER_LANES: usize = 4;
const MIN_FLOAT_LANES: usize = 2;
/// How many trees of a window may come to nothing before the rest is left alone.
const MAX_FAILURES: u32 = 8;

/// Plans the vectors of a body, and is then the rewrite that writes them.
#[derive(Debug, Default)]
pub(crate) struct Packer {
    window: Window,
    /// The window's stores, with neighbours side by side.
    stores: Vec<Access>,
    failures: u32,
    path: Vec<Value>,
    packs: Packs,
    savings: Savings,
    coldness: Coldness,
    induction: InductionVariables,
}

/// What the windows of one block share.
#[derive(Clone, Copy)]
struct Context<'a> {
    module: &'a Module,
    body: &'a Body,
    target: Expansions<'a>,
    block: Block,
    /// The first node of a loop that seems to lie around the block.
    loop_start: Option<Value>,
    /// Those of a loop that starts with the block.
    strides: Option<&'a InductionVariables>,
}

impl Packer {
    /// Returns whether a sweep with this rewrite will change anything.
    pub(crate) fn survey(&mut self, module: &Module, body: &Body, headers: &[Block], target: Expansions<'_>) -> bool {
        self.packs.clear();
        self.savings.reset();
        self.coldness.forget();
        let mut induction = core::mem::take(&mut self.induction);
        for block in body.blocks().filter(|&block| may_have_row(body, block)) {
            let latest = headers[..headers.partition_point(|&header| header <= block)].last();
            let header = latest.filter(|&&header| body.predecessors(header).last() >= Some(&block));
            let loop_start = header.map(|&header| Value::from_u32(body.node_span(header).start));
            let strides = (header == Some(&block)).then(|| {
                induction.compute(body, block..=block, |_| true);
                &induction
            });
            let mut values = body.values(block);
            while self.window.fill(body, &mut values) {
                self.pack_window(Context { module, body, target, block, loop_start, strides });
            }
        }
        self.induction = induction;
        self.packs.finish()
    }

    fn pack_window(&mut self, context: Context<'_>) {
        let mut stores = core::mem::take(&mut self.stores);
        stores.clear();
        stores.extend(self.window.stores());
        stores.sort_unstable_by_key(|store| (store.location.base, store.location.offset, store.value));
        self.failures = 0;
        let (mark, mut gain) = (self.packs.mark(), 0);
        for row in stores.chunk_by(|first, second| first.location.is_followed_by(&second.location)) {
            if row.len() >= min_lanes(row[0].location.ty) {
                gain += self.pack_row(context, row, mark);
            }
        }
        self.stores = stores;
        let enough = if context.loop_start.is_some() { MIN_SAVING_IN_LOOP } else { MIN_SAVING };
        let pays = gain >= enough
            && !self.coldness.ensure(context.body)[context.block]
            && self.savings.commit_if_at_least(enough, context, &self.packs, mark);
        if !pays {
            self.packs.roll_back(mark);
        }
    }

    /// Takes as many of the stores at a time as it can, from the lowest address on. Returns the gain of the trees.
    fn pack_row(&mut self, context: Context<'_>, mut row: &[Access], shared: Mark) -> i32 {
        let (lane, mut total) = (row[0].location.ty, 0);
        while row.len() >= min_lanes(lane) && self.failures < MAX_FAILURES {
            let most = row.len().min((context.target.vector_bits() / lane.bits()) as usize);
            let mut lengths =
                (0..=most.ilog2()).rev().map(|power| 1 << power).take_while(|&len| len >= min_lanes(lane));
            let packed = lengths.find_map(|len| Some((len, self.try_pack(context, &row[..len], shared)?)));
            let (len, gain) = packed.unwrap_or((1, 0));
            (row, total) = (&row[len..], total + gain);
        }
        total
    }

    /// Keeps the tree of some stores if it has a gain, and the accesses stay in order.
    fn try_pack(&mut self, context: Context<'_>, stores: &[Access], shared: Mark) -> Option<i32> {
        let (mark, moves) = (self.packs.mark(), self.window.mark());
        let Packer { packs, window, path, .. } = self;
        let gain = Tree { context, packs, window, shared, gain: 0, path }.grow(stores);
        let is_kept = gain > 0 && self.window.is_in_order(context.module, context.body);
        if !is_kept {
            self.packs.roll_back(mark);
            self.window.roll_back(moves);
            self.failures += 1;
        }
        is_kept.then_some(gain)
    }
}

/// How few stores of a type make a row. No number of them does, if it is no lane's type.
fn min_lanes(ty: Type) -> usize {
    match ty {
        Type::F32 | Type::F64 => MIN_FLOAT_LANES,
        Type::I8 | Type::I16 | Type::I32 | Type::I64 => MIN_INTEGER_LANES,
        _ => usize::MAX,
    }
}

/// Whether a block has enough stores for a row. Few have, so it is told without branching on each node.
#[inline]
fn may_have_row(body: &Body, block: Block) -> bool {
    let nodes = &body.nodes()[body.node_span(block).range()];
    let stores = || nodes.iter().filter(|node| node.op == Op::Store);
    let count = stores().count();
    count >= MIN_INTEGER_LANES
        || count >= MIN_FLOAT_LANES && stores().any(|store| body.ty(window::stored(body, store)).is_float())
}
