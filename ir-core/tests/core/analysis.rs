//! Dominators and loops against their definitions.

use ir_core::analysis::{Dominators, Loops};
use ir_core::{Block, Body, Builder, Copier, Node, Op, Rewrite, Signature, Sweep, Type};

use crate::random_flow::{build, for_seeds, graph};

fn for_random_bodies(mut check: impl FnMut(&Body, &Dominators)) {
    let mut dominators = Dominators::default();
    for_seeds(1500, |random| {
        let graph = graph(random)?;
        let mut f = Builder::new("f", Signature::new([Type::I32], [Type::I32]));
        if random.arbitrary()? {
            f = f.without_folding();
        }
        build(&mut f, &graph, |f, _| f.param(0));
        let function = f.finish().unwrap();
        let body = function.module.body(function.symbol).unwrap();
        dominators.compute(body);
        check(body, &dominators);
        Ok(())
    });
}

/// The blocks on paths that start at one of `starts` and have only `allowed` blocks.
fn reached(body: &Body, starts: &[Block], allowed: impl Fn(Block) -> bool) -> Vec<Block> {
    let (mut found, mut worklist) = (Vec::new(), starts.to_vec());
    while let Some(block) = worklist.pop() {
        if allowed(block) && !found.contains(&block) {
            found.push(block);
            worklist.extend(body.successors(block));
        }
    }
    found
}

#[test]
fn a_dominator_is_on_every_path() {
    let mut irreducible = 0;
    for_random_bodies(|body, dominators| {
        irreducible += u32::from(dominators.is_irreducible());
        let reachable = reached(body, &[Block::ENTRY], |_| true);
        for a in body.blocks() {
            let avoiding = reached(body, &[Block::ENTRY], |block| block != a);
            for b in body.blocks() {
                assert_eq!(
                    dominators.dominates(a, b),
                    reachable.contains(&b) && !avoiding.contains(&b),
                    "{a} over {b}"
                );
            }
        }
        for (&a, &b) in reachable.iter().flat_map(|a| reachable.iter().map(move |b| (a, b))) {
            let common = reachable.iter().filter(|&&c| dominators.dominates(c, a) && dominators.dominates(c, b));
            assert_eq!(Some(&dominators.common_dominator(a, b)), common.max_by_key(|&&c| dominators.depth(c)));
        }
    });
    assert!(irreducible > 100, "only {irreducible} graphs were irreducible");
}

/// The sweep folds some branches, so that a backward edge may be left that closes no cycle.
#[test]
fn a_loop_holds_the_later_blocks_that_reach_a_backward_edge() {
    let (mut sweep, mut body, mut dominators, mut loops) = <(Sweep, Body, Dominators, Loops)>::default();
    let mut open_loops = 0;
    for_random_bodies(|source, _| {
        sweep.run(source, &mut body, &mut FoldsSomeBranches);
        dominators.compute(&body);
        loops.compute(&body);
        for header in body.blocks() {
            let is_later = |block| block >= header;
            let returns = |block| reached(&body, body.successors(block), is_later).contains(&header);
            let Some(this) = loops.headed_by(header) else {
                assert!(!body.predecessors(header).iter().any(|&from| is_later(from)));
                continue;
            };
            open_loops += u32::from(!returns(header));
            // An irreducible loop inside it is taken whole, though some of that may not lead back.
            let has_extras = loops.all().values().any(|it| it.is_irreducible && it.header > header);
            for block in body.blocks() {
                let is_member = block == header || (is_later(block) && returns(block));
                assert!(loops.contains(this, block) == is_member || (has_extras && !is_member));
            }
            let is_side = |block| loops.contains(this, block) && !dominators.dominates(header, block);
            assert_eq!(loops[this].is_irreducible, body.blocks().any(is_side));
            assert_eq!(loops.depth(header) as usize, loops.all().keys().filter(|&l| loops.contains(l, header)).count());
        }
    });
    assert!(open_loops > 0, "every backward edge closed a cycle");
}

struct FoldsSomeBranches;

impl Rewrite for FoldsSomeBranches {
    fn terminator(&mut self, copy: &mut Copier<'_>, block: Block, node: Node) -> Node {
        let is_folded = matches!(node.op, Op::Branch | Op::Switch) && block.as_u32().is_multiple_of(3);
        node.map_operands(|old| if is_folded { copy.out.constant(copy.out.body().ty(old), 0) } else { old })
    }
}
