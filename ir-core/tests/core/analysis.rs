//! Dominators and loops against their definitions.

use ir_core::analysis::{Dominators, Loops};
use ir_core::{Block, Body, Builder, Signature, Type};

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

#[test]
fn a_loop_holds_every_cycle_through_its_header() {
    let mut loops = Loops::default();
    for_random_bodies(|body, dominators| {
        loops.compute(body, dominators);
        for &header in dominators.preorder() {
            let is_later = |block| dominators.number(block) >= dominators.number(header);
            let returns = |block| reached(body, body.successors(block), is_later).contains(&header);
            let Some(this) = loops.headed_by(header) else {
                assert!(!returns(header));
                continue;
            };
            let members = || dominators.preorder().iter().copied().filter(|&block| is_later(block) && returns(block));
            assert!(dominators.preorder().iter().copied().filter(|&block| loops.contains(this, block)).eq(members()));
            assert_eq!(loops[this].is_irreducible, members().any(|block| !dominators.dominates(header, block)));
            assert_eq!(loops.depth(header) as usize, loops.all().keys().filter(|&l| loops.contains(l, header)).count());
        }
    });
}
