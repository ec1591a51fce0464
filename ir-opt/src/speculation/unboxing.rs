//! Phi unboxing: a value that is boxed on every way into a join travels unboxed, and is boxed again after it.
//!
//! The phis that feed one another around a loop form a web, which sheds one [layer](super::boxes) after another for as
//! long as each input either has that layer, or has bounds that show that it could. Folding then cancels the new box
//! against the program's own unboxing. Needs the ranges of a canonical body. Linear: a web has a bounded size.

use alloc::vec::Vec;

use ir_core::{Block, Body, Destination, Draft, EntityRef, EntityVec, NoWrap, Op, Value};

use super::boxes::{Layer, Layers, MAX_LAYERS, contents};
use super::ranges::{Bounds, Ranges, Width};

const MAX_WEB_PHIS: usize = 32;
const MAX_WEB_INPUTS: usize = 256;
/// How many inputs may each propose the next layer.
const MAX_PROPOSALS: usize = 4;

/// An operand of a web's phi that is none of its phis, and the ways in which it has shed the layers so far.
#[derive(Clone, Copy, Debug)]
struct Input {
    value: Value,
    /// What is inside, if the layers were there to see.
    inside: Option<Value>,
    /// The bounds of what is inside, if its own have shown that it could have them.
    bounds: Option<Bounds>,
    /// The earlier web that it is a phi of, if that has them.
    web: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Fate {
    #[default]
    Undecided,
    InCurrentWeb,
    Stays,
    Unboxed(u32),
}

/// A phi of a block that has one to unbox, and the phi that takes its place.
#[derive(Clone, Copy, Debug)]
struct Replacement {
    block: Block,
    old: Value,
    new: Value,
}

#[derive(Debug, Default)]
pub(crate) struct Unboxer {
    fates: EntityVec<Value, Fate>,
    webs: Vec<Layers>,
    phis: Vec<Value>,
    inputs: Vec<Input>,
    replacements: Vec<Replacement>,
}

impl Unboxer {
    /// Finds the phis to unbox, and returns whether there are any. A box has at least `fewest_layers`.
    pub(crate) fn plan(&mut self, body: &Body, ranges: &Ranges, fewest_layers: usize) -> bool {
        self.fates.reset(body.nodes().len(), Fate::Undecided);
        self.webs.clear();
        for root in body.blocks().flat_map(|block| body.phis(block)) {
            if self.fates[root] != Fate::Undecided {
                continue;
            }
            let layers = self.gather_web(body, ranges, root).map(|()| self.shed_layers(body, root));
            let layers = layers.filter(|layers| layers.len() >= fewest_layers);
            // The others may yet do as a smaller web, without this one.
            let fate = if layers.is_some() { Fate::Unboxed(self.webs.len() as u32) } else { Fate::Undecided };
            self.phis.iter().for_each(|&phi| self.fates[phi] = fate);
            match layers {
                Some(layers) => self.webs.push(layers),
                None => self.fates[root] = Fate::Stays,
            }
        }
        !self.webs.is_empty()
    }

    /// Finds the undecided phis that feed one, and their inputs, unless there are too many.
    fn gather_web(&mut self, body: &Body, ranges: &Ranges, root: Value) -> Option<()> {
        self.phis.clear();
        self.inputs.clear();
        let any = Width::of(body.ty(root))?.any();
        self.phis.push(root);
        self.fates[root] = Fate::InCurrentWeb;
        let mut visited = 0;
        while let Some(&phi) = self.phis.get(visited) {
            for (position, &value) in body.operand_list(&body[phi]).iter().enumerate() {
                (self.phis.len() <= MAX_WEB_PHIS && self.inputs.len() <= MAX_WEB_INPUTS).then_some(())?;
                let web = match self.fates[value] {
                    Fate::Undecided if body[value].op == Op::Phi => {
                        self.fates[value] = Fate::InCurrentWeb;
                        self.phis.push(value);
                        continue;
                    }
                    Fate::InCurrentWeb => continue,
                    Fate::Unboxed(web) => Some(web as usize),
                    _ => None,
                };
                let bounds = Some(ranges.input(&body[phi], position).unwrap_or(any));
                self.inputs.push(Input { value, inside: Some(value), bounds, web });
            }
            visited += 1;
        }
        Some(())
    }

    fn shed_layers(&mut self, body: &Body, root: Value) -> Layers {
        // What goes around a loop decides, since taking a layer off there would cost on each trip.
        let has_back_edge = self.inputs.iter().any(|input| input.value > root && !body[input.value].op.is_leaf());
        let mut layers = Layers::new();
        while layers.len() < MAX_LAYERS {
            let deciding = self.inputs.iter().filter(|input| !has_back_edge || input.value > root);
            let follows =
                |layer: &Layer| layers.last().is_none_or(|outer| outer.rank() < layer.rank() || outer.rank() == 0);
            let proposals = deciding.filter_map(|input| self.proposal(body, input, layers.len())).filter(follows);
            let suits_all =
                |&layer: &Layer| self.inputs.iter().all(|input| self.shed(body, input, layer, layers.len()).is_some());
            let Some(layer) = proposals.take(MAX_PROPOSALS).find(suits_all) else { break };
            for position in 0..self.inputs.len() {
                self.inputs[position] =
                    self.shed(body, &self.inputs[position], layer, layers.len()).expect("it suits all");
            }
            layers.push(layer);
        }
        // A tag alone is no cheaper to take off after the phi.
        layers.truncate(layers.iter().rposition(|layer| layer.rank() > 0).map_or(0, |last| last + 1));
        layers
    }

    fn proposal(&self, body: &Body, input: &Input, depth: usize) -> Option<Layer> {
        let seen = input.inside.and_then(|inside| Layer::of(body, inside)).map(|(layer, _)| layer);
        seen.or_else(|| self.webs[input.web?].get(depth).copied())
    }

    fn shed(&self, body: &Body, input: &Input, layer: Layer, depth: usize) -> Option<Input> {
        let seen = input.inside.and_then(|inside| Layer::of(body, inside));
        // A step of the web's own phi is arithmetic.
        let inside =
            seen.filter(|&(own, inside)| own == layer && self.fates[inside] != Fate::InCurrentWeb).map(|(_, it)| it);
        let is_step = seen.is_some_and(|(_, inside)| self.fates[inside] == Fate::InCurrentWeb);
        let bounds = input.bounds.and_then(|bounds| layer.bounds_inside(bounds)).filter(|_| !is_step);
        let web = input.web.filter(|&web| self.webs[web].get(depth) == Some(&layer));
        (inside.is_some() || bounds.is_some() || web.is_some()).then_some(Input { inside, bounds, web, ..*input })
    }

    fn layers_of(&self, phi: Value) -> Option<&Layers> {
        if let Fate::Unboxed(web) = *self.fates.as_slice().get(phi.index())? {
            Some(&self.webs[web as usize])
        } else {
            None
        }
    }

    /// Unboxes the phis of the plan. It must be the first to change the draft.
    pub(crate) fn apply(&mut self, draft: &mut Draft) {
        self.replacements.clear();
        for block in draft.body().blocks() {
            if draft.body().phis(block).any(|phi| self.layers_of(phi).is_some()) {
                self.replace_phis(draft, block);
            }
        }
        // Only now does each old phi show its box.
        for phis in self.replacements.chunk_by(|a, b| a.block == b.block) {
            for position in 0..draft.body().predecessors(phis[0].block).len() {
                for (layers, phi) in phis.iter().filter_map(|it| Some((self.layers_of(it.old)?, it.new))) {
                    let unboxed = contents(draft, draft.body().operand_list(&draft.body()[phi])[position], layers);
                    draft.set_phi_operand(phi, position as u32, unboxed);
                }
                draft.insert_on(draft.edge(draft.body().predecessors(phis[0].block)[position], 0));
            }
        }
    }

    /// A new block takes over the edges and the phis, and the old phis yield what it has boxed.
    fn replace_phis(&mut self, draft: &mut Draft, block: Block) {
        let first = self.replacements.len();
        for old in draft.body().detached_phis(block) {
            let phi = draft.body()[old];
            let ty = self.layers_of(old).and_then(|layers| layers.last()).map_or(phi.ty, |layer| layer.inner);
            self.replacements.push(Replacement { block, old, new: draft.push(phi.with_type(ty)) });
        }
        for &Replacement { old, new, .. } in &self.replacements[first..] {
            let layers = self.layers_of(old).into_iter().flat_map(|layers| layers.iter().rev());
            // What a shift has been taken off can be shifted back without loss.
            let flags = |layer: Layer, value| {
                if layer.op == Op::Shl && value == new { NoWrap::SIGNED } else { NoWrap::empty() }
            };
            let boxed = layers.fold(new, |value, &layer| layer.put_on(draft, value, flags(layer, value)));
            draft.alias(old, boxed);
        }
        take_over_edges(draft, block);
    }
}

/// Makes a block of the new nodes, which start with phis, and puts it between a join and its predecessors.
fn take_over_edges(draft: &mut Draft, join: Block) {
    let head = draft.end_block(Destination { block: join, position: 0 });
    for position in 0..draft.body().predecessors(join).len() {
        let edge = draft.edge(draft.body().predecessors(join)[position], 0);
        draft.redirect(edge, Destination { block: head, position: position as u32 });
    }
}
