//! A function's nodes and blocks, in flat arrays.

use alloc::vec::Vec;
use core::ops::{Index, Range};

use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntityRef, PrimaryMap};

use super::{Block, InlineTree, Node, Op, Param, Probability, SigRef, Slot, SourceLoc, Symbol, Type, Value};
use crate::EntityVec;
use crate::analysis::Dominators;

/// A run of consecutive elements in a flat array.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The index of the first element.
    pub start: u32,
    /// The number of elements.
    pub len: u32,
}

impl Span {
    /// The elements from `start` up to `end`.
    #[inline]
    pub fn between(start: usize, end: usize) -> Span {
        Span { start: start as u32, len: (end - start) as u32 }
    }

    /// Appends `items` to `pool` and returns where they are.
    #[inline]
    pub fn append<T>(pool: &mut Vec<T>, items: impl IntoIterator<Item = T>) -> Span {
        let start = pool.len();
        pool.extend(items);
        Span::between(start, pool.len())
    }

    /// The indices of the elements.
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// The size and alignment of a slot, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SlotData {
    /// The size.
    pub size: u32,
    /// The alignment, a power of two.
    pub align: u32,
}

/// One range of a `Switch`. The cases of a switch are sorted and do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Case {
    /// The lowest selector that matches, zero-extended.
    pub low: u64,
    /// The highest selector that matches, zero-extended.
    pub high: u64,
    /// The position of the target among the block's successors.
    pub successor: u32,
    /// How likely this case is.
    pub probability: Probability,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct BlockData {
    pub nodes: Span,
    pub successors: Span,
    pub predecessors: Span,
    pub label: PackedOption<Symbol>,
}

/// The graph of one function.
///
/// Each block is a run of nodes: phis or parameters first, a terminator last. That order is a valid schedule, in
/// which every operand dominates its use, but only effects are bound to it: pure nodes float, and leaves belong to
/// no block, wherever they are stored. A block names each successor once. Predecessors are in ascending order.
///
/// Only a [`Draft`](crate::Draft) edits a body, and only a sweep can read the result. It writes the new body through an
/// [`Emitter`](crate::Emitter).
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Body {
    pub(crate) sig: SigRef,
    pub(crate) nodes: Vec<Node>,
    pub(crate) blocks: PrimaryMap<Block, BlockData>,
    pub(crate) lists: Vec<Value>,
    pub(crate) successors: Vec<Block>,
    /// For each entry of `successors`, the operand that the successor's phis take on that edge.
    pub(crate) edge_positions: Vec<u32>,
    pub(crate) predecessors: Vec<Block>,
    pub(crate) cases: Vec<Case>,
    pub(crate) wide_constants: Vec<u128>,
    pub(crate) slots: PrimaryMap<Slot, SlotData>,
    /// Empty, or one for each node but those that a draft has added.
    pub(crate) locations: Vec<PackedOption<SourceLoc>>,
    pub(crate) inline_tree: InlineTree,
    pub(crate) is_canonical: bool,
    pub(crate) splitting: Option<Splitting>,
    pub(crate) known: Known,
}

/// The widest values that are left of a body whose wider ones legalization has split. Signatures stay as they are: a
/// wider parameter, argument or result is then several values, the lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Splitting {
    /// The widest integer.
    pub word: Type,
    /// The width of the widest vector, or 0 if vectors have become words.
    pub vector_bits: u32,
}

/// What the verifier found when a body joined its module, and the first passes need again.
#[derive(Clone, Debug, Default)]
pub(crate) struct Known {
    pub dominators: Option<Dominators>,
    pub asks_for_no_inlining: bool,
}

/// It follows from the rest of the body.
impl PartialEq for Known {
    fn eq(&self, _: &Known) -> bool {
        true
    }
}

impl Eq for Known {}

impl Index<Value> for Body {
    type Output = Node;

    #[inline]
    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}

impl Body {
    /// A body has fewer nodes than this.
    pub const MAX_NODES: usize = 1 << 24;
    /// The most bytes that a body's slots can take together.
    pub const MAX_FRAME: u64 = 1 << 30;

    /// The function's signature.
    #[inline]
    pub fn sig(&self) -> SigRef {
        self.sig
    }

    /// Whether the body came out of a [`Sweep`](crate::Sweep). If so, every block is reachable and comes after one
    /// of its predecessors, no edge is critical, and only a phi has operands that are stored after it. An edge to an
    /// earlier block closes a cycle, or is what a folded branch has left of an irreducible one.
    #[inline]
    pub fn is_canonical(&self) -> bool {
        self.is_canonical
    }

    /// How its wide values have been split, if they have.
    pub fn splitting(&self) -> Option<Splitting> {
        self.splitting
    }

    /// Records that its wide values have been split.
    pub fn set_splitting(&mut self, splitting: Splitting) {
        self.splitting = Some(splitting);
    }

    /// The types of the values that stand for some parameters or results.
    #[inline]
    pub(crate) fn pieces<'a>(&'a self, params: &'a [Param]) -> impl Iterator<Item = Type> + Clone {
        params.iter().flat_map(|&Param { ty, .. }| {
            let piece = match self.splitting {
                Some(Splitting { word, .. }) if ty.is_int() && ty.bits() > word.bits() => word,
                Some(Splitting { word, vector_bits: 0 }) if ty.is_vector() => word,
                Some(Splitting { vector_bits, .. }) if ty.is_vector() && ty.bits() > vector_bits => {
                    ty.with_bits(vector_bits)
                }
                _ => ty,
            };
            core::iter::repeat_n(piece, ty.bits().checked_div(piece.bits()).unwrap_or(1) as usize)
        })
    }

    /// The type of the value at a position among the [`pieces`](Self::pieces).
    #[inline]
    pub(crate) fn piece(&self, params: &[Param], position: usize) -> Option<Type> {
        match self.splitting {
            None => params.get(position).map(|param| param.ty),
            Some(_) => self.piece_of_split(params, position),
        }
    }

    #[cold]
    fn piece_of_split(&self, params: &[Param], position: usize) -> Option<Type> {
        self.pieces(params).nth(position)
    }

    /// Whether a call may have [`CallFlags::INLINE`](super::CallFlags::INLINE).
    #[inline]
    pub fn may_ask_for_inlining(&self) -> bool {
        !self.known.asks_for_no_inlining
    }

    /// The dominators, if the verifier has left them.
    #[inline]
    pub fn known_dominators(&self) -> Option<&Dominators> {
        self.known.dominators.as_ref()
    }

    /// Every node, indexed by [`Value`].
    #[inline]
    pub fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The number of blocks.
    #[inline]
    pub fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// Every block, in order.
    #[inline]
    pub fn blocks(&self) -> impl DoubleEndedIterator<Item = Block> + ExactSizeIterator + Clone + use<> {
        (0..self.blocks.len()).map(Block::new)
    }

    /// The nodes stored in a block, in order.
    #[inline]
    pub fn values(&self, block: Block) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone + use<> {
        self.blocks[block].nodes.range().map(Value::new)
    }

    /// Where a block's nodes are in [`nodes`](Self::nodes).
    #[inline]
    pub fn node_span(&self, block: Block) -> Span {
        self.blocks[block].nodes
    }

    /// Whether a node is stored in a block.
    #[inline]
    pub fn holds(&self, block: Block, value: Value) -> bool {
        self.node_span(block).range().contains(&value.index())
    }

    /// The phis of a block.
    #[inline]
    pub fn phis(&self, block: Block) -> impl Iterator<Item = Value> + Clone {
        self.values(block).take_while(|&value| self[value].op == Op::Phi)
    }

    /// The phis of a block, counted beforehand, so that a draft can change while they are visited.
    pub fn detached_phis(&self, block: Block) -> impl Iterator<Item = Value> + use<> {
        self.values(block).take(self.phis(block).count())
    }

    /// The last node of a block.
    #[inline]
    pub fn terminator(&self, block: Block) -> Value {
        Value::new(self.blocks[block].nodes.range().end - 1)
    }

    /// The block in which a node is stored. Takes logarithmic time.
    pub fn block_of(&self, value: Value) -> Block {
        let blocks = self.blocks.as_values_slice();
        Block::new(blocks.partition_point(|block| block.nodes.start <= value.as_u32()) - 1)
    }

    /// The blocks to which a block's terminator can go.
    #[inline]
    pub fn successors(&self, block: Block) -> &[Block] {
        &self.successors[self.blocks[block].successors.range()]
    }

    /// The blocks that can go to a block, in ascending order, which is that of its phis' operands.
    #[inline]
    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[self.blocks[block].predecessors.range()]
    }

    /// Whether several blocks can go to a block.
    #[inline]
    pub fn is_join(&self, block: Block) -> bool {
        self.blocks[block].predecessors.len > 1
    }

    /// The position of `from` among the predecessors of `to`.
    #[inline]
    pub fn edge_position(&self, from: Block, to: Block) -> usize {
        self.predecessors(to).partition_point(|&predecessor| predecessor < from)
    }

    /// Each successor of a block, with the position of the block among that successor's predecessors.
    #[inline]
    pub fn edges(&self, block: Block) -> impl ExactSizeIterator<Item = (Block, usize)> + Clone {
        let span = self.blocks[block].successors.range();
        self.successors[span.clone()].iter().zip(&self.edge_positions[span]).map(|(&to, &at)| (to, at as usize))
    }

    /// As [`operands`](Self::operands), and faster, for a node that is known to keep them in a list: a phi or a call.
    #[inline]
    pub fn operand_list(&self, node: &Node) -> &[Value] {
        &self.lists[node.span().range()]
    }

    /// The symbol that stands for the address of a block.
    #[inline]
    pub fn label(&self, block: Block) -> Option<Symbol> {
        self.blocks[block].label.expand()
    }

    /// The type of a value.
    #[inline]
    pub fn ty(&self, value: Value) -> Type {
        self[value].ty
    }

    /// The operands of one of this body's nodes.
    #[inline(always)]
    pub fn operands<'a>(&'a self, node: &'a Node) -> &'a [Value] {
        match node.op.arity() {
            Some(arity) => &node.slots[..arity],
            None => &self.lists[Span { start: node.a().as_bits(), len: node.b().as_bits() }.range()],
        }
    }

    /// Replaces `counts` with how many operands name each value, those of dead nodes included.
    pub fn count_operands(&self, counts: &mut EntityVec<Value, u32>) {
        counts.reset(self.nodes.len(), 0);
        let counts = counts.as_mut_slice();
        for node in &self.nodes {
            // How many operands a node has is hard to predict.
            for (slot, mask) in node.slots.iter().zip(node.op.operand_masks()) {
                counts[(slot.as_bits() & mask) as usize] += mask & 1;
            }
            if node.op.arity().is_none() {
                self.operand_list(node).iter().for_each(|operand| counts[operand.index()] += 1);
            }
        }
    }

    /// The results of a node with several, after its own value.
    pub fn extra_results(&self, value: Value) -> impl Iterator<Item = Value> + Clone {
        (value.index() + 1..self.nodes.len()).map(Value::new).take_while(|&next| self[next].op == Op::Result)
    }

    /// The cases of one of this body's `Switch` nodes.
    #[inline]
    pub fn cases(&self, switch: &Node) -> &[Case] {
        &self.cases[switch.span().range()]
    }

    /// The position of the successor to which a `Switch` goes for a zero-extended selector.
    pub fn switch_target(&self, switch: &Node, selector: u64) -> usize {
        let cases = self.cases(switch);
        let candidate = cases.get(cases.partition_point(|case| case.high < selector));
        candidate.filter(|case| case.low <= selector).map_or(0, |case| case.successor as usize)
    }

    /// The bits of a value, zero-extended, if it is a constant.
    #[inline]
    pub fn constant(&self, value: Value) -> Option<u128> {
        let node = &self[value];
        match node.op {
            Op::Const => Some(node.bits().into()),
            Op::WideConst => Some(self.wide_constants[node.index() as usize]),
            _ => None,
        }
    }

    /// The float of which a value is a copy that has a constant NaN in place of every other.
    pub fn canonicalized_float(&self, value: Value) -> Option<Value> {
        let select = Some(&self[value]).filter(|node| node.op == Op::Select && node.ty.is_float())?;
        let is_nan = self.constant(select.b()).is_some_and(|bits| crate::eval::to_f64(select.ty, bits).is_nan());
        (is_nan && self.nan_test(select.a()) == Some((select.c(), true))).then(|| select.c())
    }

    /// The float that a `Bool` compares with itself, and the outcome that says that it is a NaN.
    pub(crate) fn nan_test(&self, condition: Value) -> Option<(Value, bool)> {
        use super::FloatCond::*;
        let test = Some(&self[condition]).filter(|test| test.op == Op::FCmp && test.a() == test.b())?;
        matches!(test.float_cond(), Unordered | Ne | Ordered | Eq)
            .then(|| (test.a(), matches!(test.float_cond(), Unordered | Ne)))
    }

    /// A load or a store, with a constant that is added to its address moved into its offset.
    #[inline]
    pub fn with_offset_folded(&self, mut access: Node) -> Node {
        let sum = &self[access.a()];
        if sum.op == Op::Add
            && let addend = &self[sum.b()]
            && addend.op == Op::Const
            && let Ok(addend) =
                i32::try_from(if sum.ty == Type::I32 { (addend.bits() as i32).into() } else { addend.bits() as i64 })
            && let Some(offset) = addend.checked_add(access.offset())
        {
            access.slots[0] = sum.a();
            return access.with_offset(offset);
        }
        access
    }

    /// The slots of the frame.
    #[inline]
    pub fn slots(&self) -> &PrimaryMap<Slot, SlotData> {
        &self.slots
    }

    /// Derives the predecessors, of which no block has any yet, from the successors. `sources` has the block from which
    /// each edge leaves, in ascending order: with it no loop has to run once for each block, and be mispredicted.
    pub(crate) fn link_predecessors(&mut self, sources: &[Block]) {
        let blocks = self.blocks.values_mut().into_slice();
        self.edge_positions.clear();
        self.edge_positions.extend(self.successors.iter().map(|to| {
            let count = &mut blocks[to.index()].predecessors.len;
            core::mem::replace(count, *count + 1)
        }));
        let mut start = 0;
        for block in &mut *blocks {
            block.predecessors.start = start;
            start += block.predecessors.len;
        }
        self.predecessors.resize(start as usize, Block::ENTRY);
        let predecessors = &mut self.predecessors[..];
        for ((to, position), &from) in self.successors.iter().zip(&self.edge_positions).zip(sources) {
            predecessors[(blocks[to.index()].predecessors.start + position) as usize] = from;
        }
    }

    /// Reads the graph from front to back. A body that was built long ago comes into the cache several times as fast
    /// that way as by a walk in another order.
    pub fn warm_up(&self) {
        const LINE: usize = 64;
        fn read<T: Copy>(items: &[T], part: impl Fn(&T) -> u32) -> u32 {
            items.iter().step_by(LINE / size_of::<T>()).fold(0, |sum, item| sum ^ part(item))
        }
        core::hint::black_box(
            read(&self.nodes, |node| node.aux.into())
                ^ read(self.blocks.as_values_slice(), |block| block.nodes.len)
                ^ read(&self.successors, |block| block.as_u32())
                ^ read(&self.predecessors, |block| block.as_u32())
                ^ read(&self.edge_positions, |&position| position),
        );
    }

    /// Empties the body and keeps its memory.
    pub(crate) fn clear(&mut self) {
        self.nodes.clear();
        self.blocks.clear();
        self.lists.clear();
        self.successors.clear();
        self.edge_positions.clear();
        self.predecessors.clear();
        self.cases.clear();
        self.wide_constants.clear();
        self.slots.clear();
        self.locations.clear();
        self.inline_tree.clear();
        self.is_canonical = false;
        self.splitting = None;
        self.known = Known::default();
    }
}
