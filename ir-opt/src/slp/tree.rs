//! Grows a tree of packs from a row of stores, through the operands for as long as those are alike in all lanes.

use alloc::vec::Vec;

use ir_core::{Body, MemFlags, Node, Op, OpClass, Pattern, Type, Typing, Value};
use smallvec::SmallVec;

use super::Context;
use super::packs::{Mark, Pack, Packs, Recipe, Transfer};
use super::window::{self, Access, Window};
use crate::alias::{self, Location};
use crate::byte_parts;
use crate::lanewise::{self, Row};

/// What a tree loses whose lanes wait for the stores of the last trips, whether they are loaded at once or one by one.
const RECURRENCE_COST: i32 = 64;
/// How many operations may lie between a store and a leaf of its tree.
const MAX_DEPTH: u32 = 14;
/// A window that has so many packs gets no more operations.
const MAX_PACKS: usize = 160;
/// How many levels of operands are compared to choose the order of two.
const LOOK_AHEAD: u32 = 2;

type Scalars = SmallVec<[Value; 32]>;

pub(super) struct Tree<'a> {
    pub context: Context<'a>,
    pub packs: &'a mut Packs,
    pub window: &'a mut Window,
    /// Where the window's packs start. Its trees share them.
    pub shared: Mark,
    /// The instructions that it saves, if nothing else uses its scalars.
    pub gain: i32,
    /// The scalars of the packs on the way to the one that is being grown.
    pub path: &'a mut Vec<Value>,
}

impl Tree<'_> {
    /// Returns the gain.
    pub(super) fn grow(mut self, stores: &[Access]) -> i32 {
        let (body, Location { base, offset, ty, .. }) = (self.context.body, stores[0].location);
        let stores: Scalars = stores.iter().map(|store| store.value).collect();
        let values: Scalars = stores.iter().map(|&store| window::stored(body, &body[store])).collect();
        let (row, stored) = (Row { lane: ty, len: stores.len() as u32 }, self.pack(&values, MAX_DEPTH));
        let place = *stores.iter().max().expect("a row is not empty");
        stores.iter().for_each(|&store| self.window.move_to(store, place));
        let transfer = Transfer { place, base, offset, flags: common_flags(body, &stores) };
        self.add(row, &stores, Recipe::Store(transfer, stored), 1);
        self.gain
    }

    fn add(&mut self, row: Row, scalars: &[Value], recipe: Recipe, cost: u32) -> Pack {
        let body = self.context.body;
        let replaced = match recipe {
            Recipe::Gather | Recipe::Count => 0,
            _ => scalars.iter().map(|&scalar| lanewise::scalar_cost(&body[scalar])).sum(),
        };
        self.gain += replaced as i32 - cost as i32;
        self.packs.push(row, scalars, recipe, cost)
    }

    /// The pack of some scalars of one type that a lane can have.
    fn pack(&mut self, scalars: &[Value], depth: u32) -> Pack {
        let mut shared = self.packs.since(self.shared).rev();
        let has_room = depth > 0 && shared.len() < MAX_PACKS;
        let is_same =
            |&pack: &Pack| self.packs.scalars(pack) == scalars && !matches!(self.packs[pack].recipe, Recipe::Count);
        if let Some(pack) = shared.find(is_same) {
            return pack;
        }
        let row = Row { lane: self.context.body.ty(scalars[0]), len: scalars.len() as u32 };
        // Lanes that depend on one another cannot be computed side by side.
        let is_serial = scalars.iter().any(|scalar| self.path.contains(scalar));
        self.path.extend_from_slice(scalars);
        let packed = match is_uniform(scalars) || is_serial || !has_room {
            true => None,
            false => self.load(row, scalars).or_else(|| self.operation(row, scalars, depth - 1)),
        };
        self.path.truncate(self.path.len() - scalars.len());
        packed.unwrap_or_else(|| self.add(row, scalars, Recipe::Gather, self.gathering_cost(scalars)))
    }

    fn gathering_cost(&self, scalars: &[Value]) -> u32 {
        let Context { body, loop_start, .. } = self.context;
        let varying = scalars.iter().filter(|&&scalar| body.constant(scalar).is_none());
        match varying.clone().count() as u32 {
            _ if loop_start.is_some_and(|start| varying.clone().all(|&scalar| scalar < start)) => 0,
            0 => 1,
            _ if is_uniform(scalars) => 1,
            count => 3 * count / 2,
        }
    }

    /// One load, if the scalars are all the elements of a stretch of memory, in any order.
    fn load(&mut self, row: Row, scalars: &[Value]) -> Option<Pack> {
        let Context { module, body, target, .. } = self.context;
        let (mut loads, mut offsets, mut base) = (Scalars::new(), SmallVec::<[i32; 32]>::new(), None);
        for &scalar in scalars {
            let (load, start) = byte_parts::origin(body, scalar);
            let location = self.window.find(load)?.location;
            // A vector load waits for scalar stores to reach the cache. Slots have mostly just been written.
            let is_settled = !self.window.has_written(&location, load)
                && body[alias::object(module, body, location.base)].op != Op::SlotAddr;
            (is_settled && *base.get_or_insert(location.base) == location.base).then_some(())?;
            loads.push(load);
            offsets.push(location.offset + start as i32);
        }
        let (offset, size, ty) = (*offsets.iter().min()?, row.lane.bytes() as i32, row.vector());
        (0..row.len as i32).all(|lane| offsets.contains(&(offset + lane * size))).then_some(())?;
        let loaded = Location { offset, ty, ..self.window.find(loads[0])?.location };
        let stride = self.context.strides.and_then(|strides| strides.of(body, loaded.base));
        if stride.is_some_and(|stride| self.window.spans_earlier_trips(&loaded, stride)) {
            self.gain -= RECURRENCE_COST;
            return None;
        }
        let source = |lane| offsets.get(lane).map_or(lane, |other| ((other - offset) / size) as usize);
        let pattern = Pattern::from_fn(ty.lanes(), source);
        let shuffling = lanewise::shuffle_cost(target, ty, pattern)?;

        let place = *loads.iter().min()?;
        loads.iter().for_each(|&load| self.window.move_to(load, place));
        let load = Recipe::Load(Transfer { place, base: base?, offset, flags: common_flags(body, &loads) });
        if shuffling == 0 {
            return Some(self.add(row, scalars, load, 1));
        }
        let loaded = self.add(row, &[], load, 1);
        Some(self.add(row, scalars, Recipe::Shuffle([loaded; 2], pattern), shuffling))
    }

    /// One operation, if the scalars all have it. Sums among differences take both, and a blend.
    fn operation(&mut self, row: Row, scalars: &[Value], depth: u32) -> Option<Pack> {
        let Context { body, target, block, .. } = self.context;
        let (first, ty) = (body[scalars[0]], row.vector());
        let is_alike = |&scalar: &Value| body.holds(block, scalar) && sum_for(body[scalar].op) == sum_for(first.op);
        let computes = first.op.class() == OpClass::Pure && first.op.arity() > Some(0);
        (computes && scalars.iter().all(is_alike)).then_some(())?;
        let columns = self.operand_columns(scalars);
        let is_shift = first.op.typing() == Typing::Shift;
        let has_one_count = is_shift && is_uniform(&columns[1]);
        let is_row = |(position, column): (usize, &Scalars)| match position {
            0 if first.op == Op::Select => self.compares(row, column),
            1 if has_one_count => true,
            _ => self.fits(row, column),
        };
        columns.iter().enumerate().all(is_row).then_some(())?;
        let cost = lanewise::vector_cost(target, body, &first, row, has_one_count)?;
        let other = scalars.iter().map(|&scalar| body[scalar].op).find(|&op| op != first.op);
        let is_other = |lane| scalars.get(lane).is_some_and(|&scalar: &Value| body[scalar].op != first.op);
        let blend = Pattern::from_fn(ty.lanes(), |lane| lane + usize::from(is_other(lane)) * ty.lanes());
        let blending = if other.is_some() { lanewise::shuffle_cost(target, ty, blend)? } else { 0 };

        let mut operands = [Pack::default(); 3];
        for (position, column) in columns.iter().enumerate() {
            operands[position] = match position {
                0 if first.op == Op::Select => self.comparison(row, column, depth),
                1 if has_one_count => self.add(row, &column[..1], Recipe::Count, 0),
                _ => self.pack(column, depth),
            };
        }
        let op = if first.op == Op::Select { Op::BitSelect } else { first.op };
        let recipe = |op| Recipe::Operation(Node::new(op, ty, body.operands(&first)), operands);
        let Some(other) = other else { return Some(self.add(row, scalars, recipe(op), cost)) };
        let both = [op, other].map(|op| self.add(row, &[], recipe(op), cost));
        Some(self.add(row, scalars, Recipe::Shuffle(both, blend), blending))
    }

    /// Whether some scalars have one type, of which a vector holds as many as a row has.
    fn fits(&self, row: Row, scalars: &[Value]) -> bool {
        let (body, lane) = (self.context.body, self.context.body.ty(scalars[0]));
        let bits = Row { lane, ..row }.bits();
        Type::vector(lane, 128).is_some()
            && bits <= self.context.target.vector_bits()
            && scalars.iter().all(|&scalar| body.ty(scalar) == lane)
    }

    /// Whether some conditions are one comparison, of operands as wide as a row's lanes.
    fn compares(&self, row: Row, conditions: &[Value]) -> bool {
        let body = self.context.body;
        let looks = |condition: Value| match &body[condition] {
            test if test.op == Op::ICmp => Some((Ok(test.int_cond()), body.ty(test.a()))),
            test if test.op == Op::FCmp => Some((Err(test.float_cond()), body.ty(test.a()))),
            _ => None,
        };
        looks(conditions[0]).is_some_and(|first| {
            first.1.bits() == row.lane.bits()
                && Type::vector(first.1, 128).is_some()
                && conditions.iter().all(|&condition| looks(condition) == Some(first))
        })
    }

    fn comparison(&mut self, row: Row, conditions: &[Value], depth: u32) -> Pack {
        let body = self.context.body;
        let test = body[conditions[0]];
        let [a, b] = [Node::a, Node::b].map(|side| {
            let column: Scalars = conditions.iter().map(|&condition| side(&body[condition])).collect();
            self.pack(&column, depth)
        });
        let operand = self.packs[a].row.vector();
        let mask = match test.op {
            Op::ICmp => Node::mask_icmp(test.int_cond(), operand, test.a(), test.b()),
            _ => Node::mask_fcmp(test.float_cond(), operand, test.a(), test.b()),
        };
        self.add(row, conditions, Recipe::Operation(mask, [a, b, b]), 1)
    }

    /// The operands of some nodes, by position. Those that may be exchanged stand as they best continue the lane before.
    fn operand_columns(&self, scalars: &[Value]) -> SmallVec<[Scalars; 3]> {
        let body = self.context.body;
        let mut columns: SmallVec<[Scalars; 3]> =
            body.operands(&body[scalars[0]]).iter().map(|&operand| Scalars::from_slice(&[operand])).collect();
        for (lane, &scalar) in scalars[1..].iter().enumerate() {
            let mut node = body[scalar];
            if node.op.is_commutative() {
                let before = [columns[0][lane], columns[1][lane]];
                let fit = |[a, b]: [Value; 2]| {
                    likeness(body, before[0], a, LOOK_AHEAD) + likeness(body, before[1], b, LOOK_AHEAD)
                };
                node = if fit([node.b(), node.a()]) > fit([node.a(), node.b()]) { node.commuted() } else { node };
            }
            columns.iter_mut().zip(body.operands(&node)).for_each(|(column, &operand)| column.push(operand));
        }
        columns
    }
}

/// How well a value goes into the lane after another's.
fn likeness(body: &Body, before: Value, value: Value, depth: u32) -> u32 {
    let [(first, _), (second, _)] = [before, value].map(|it| byte_parts::origin(body, it));
    let [first, second] = [first, second].map(|it| &body[it]);
    match first.op {
        _ if before == value => 3,
        op if op != second.op => 0,
        Op::Load if first.a() != second.a() => 1,
        Op::Load => 2 + 2 * u32::from(first.offset().abs_diff(second.offset()) <= first.ty.bytes()),
        Op::Const => 2,
        op if depth > 0 && op.is_pure() => {
            let best =
                |&old: &Value| body.operands(second).iter().map(|&new| likeness(body, old, new, depth - 1)).max();
            1 + body.operands(first).iter().filter_map(best).sum::<u32>()
        }
        _ => 1,
    }
}

/// The addition that goes with a subtraction, and any other operation as it is.
fn sum_for(op: Op) -> Op {
    match op {
        Op::Sub => Op::Add,
        Op::FSub => Op::FAdd,
        op => op,
    }
}

pub(super) fn is_uniform(scalars: &[Value]) -> bool {
    scalars.iter().all(|&scalar| scalar == scalars[0])
}

/// Flags that hold for each of some plain accesses.
fn common_flags(body: &Body, accesses: &[Value]) -> MemFlags {
    let first = body[accesses[0]].mem_flags();
    if accesses.iter().all(|&access| body[access].mem_flags() == first) { first } else { MemFlags::default() }
}
