//! Writes the vectors of the packs while a sweep copies the body.

use ir_core::{Copier, Node, Op, Rewrite, Value, Vector};

use super::Packer;
use super::packs::{Pack, PackData, Recipe};
use super::tree::is_uniform;

impl Rewrite for Packer {
    /// The accesses that the packs name must all be copied.
    fn promotes_slots(&self) -> bool {
        false
    }

    fn node(&mut self, copy: &mut Copier<'_>, value: Value, node: Node) -> Value {
        let mut position = 0;
        while matches!(node.op, Op::Load | Op::Store)
            && let Some(pack) = self.packs.anchored_at(value, position)
        {
            match self.packs[pack].recipe {
                Recipe::Store(store, _) if store.place != value => return node.b(),
                Recipe::Store(..) => return self.vector(copy, pack),
                _ => _ = self.vector(copy, pack),
            }
            position += 1;
        }
        copy.out.emit(node)
    }
}

impl Packer {
    fn vector(&mut self, copy: &mut Copier<'_>, pack: Pack) -> Value {
        let PackData { row, recipe, vector, .. } = self.packs[pack];
        let vector = vector.unwrap_or_else(|| match recipe {
            Recipe::Gather => self.gather(copy, pack),
            Recipe::Count => copy.value(self.packs.scalars(pack)[0]),
            Recipe::Load(load) => {
                let base = copy.value(load.base);
                row.load(copy.out, base, load.offset, load.flags)
            }
            Recipe::Store(store, stored) => {
                let (base, stored) = (copy.value(store.base), self.vector(copy, stored));
                let stored = row.stored(copy.out, stored);
                copy.out.emit(Node::store(base, store.offset, stored, store.flags))
            }
            Recipe::Operation(node, operands) => {
                let mut operands = operands.into_iter();
                let node = node.map_operands(|_| self.vector(copy, operands.next().expect("no node has more")));
                copy.out.emit(node)
            }
            Recipe::Shuffle(sources, pattern) => {
                let [a, b] = sources.map(|source| self.vector(copy, source));
                copy.out.shuffle(a, b, pattern)
            }
        });
        self.packs[pack].vector = Some(vector);
        vector
    }

    /// A splat, or else the constants with the other scalars inserted.
    fn gather(&self, copy: &mut Copier<'_>, pack: Pack) -> Value {
        let (source, scalars, ty) = (copy.source, self.packs.scalars(pack), self.packs[pack].row.vector());
        if is_uniform(scalars) {
            let scalar = copy.value(scalars[0]);
            return copy.out.splat(ty, scalar);
        }
        let constant = |lane: usize| source.constant(*scalars.get(lane)?);
        let constants = copy.out.any_constant(ty, Vector::from_fn(ty, |lane| constant(lane).unwrap_or(0)));
        (0..scalars.len()).filter(|&lane| constant(lane).is_none()).fold(constants, |vector, lane| {
            let scalar = copy.value(scalars[lane]);
            copy.out.insert_lane(vector, lane, scalar)
        })
    }
}
