//! Block frequencies: how often each block runs for each call, by estimate.
//!
//! Needs predictions and an order with contiguous loops. One pass pushes frequency along the forward edges. A header
//! multiplies it by a fixed number of trips, and a loop's exits are scaled so that as much leaves as came in.

use ir_core::analysis::Loop;
use ir_core::machine::Schedule;
use ir_core::{Block, EntityVec};

use super::prediction::Prediction;
use super::{Flow, TRIPS_PER_LOOP};

/// Frequencies stay within these bounds, so that sums and products of a few are finite and not zero.
const LOWEST: f32 = 1e-9;
const HIGHEST: f32 = 1e12;

/// The frequency that goes into a loop, and that which leaves it before scaling.
#[derive(Clone, Copy, Debug, Default)]
struct Balance {
    entering: f32,
    leaving: f32,
}

#[derive(Debug, Default)]
pub struct Frequencies {
    loops: EntityVec<Loop, Balance>,
}

impl Frequencies {
    /// Sets the frequency and the loop depth of each block.
    pub fn run(&mut self, flow: Flow<'_>, prediction: &Prediction, schedule: &mut Schedule) {
        let Flow { body, loops, .. } = flow;
        self.loops.reset(loops.all().len(), Balance::default());
        let blocks = &mut schedule.blocks;
        for &block in &schedule.order[1..] {
            let forward = body.predecessors(block).iter().take_while(|&&from| from < block);
            let mut frequency =
                forward.map(|&from| blocks[from].frequency).sum::<f32>() * prediction.probability(block);
            if let Some(left) = exited_loop(flow, block).filter(|_| !prediction.is_cold(block)) {
                let Balance { entering, leaving } = self.loops[left];
                frequency = entering * (frequency / leaving.max(frequency).max(LOWEST));
            }
            if let Some(inner) = loops.innermost(block) {
                if loops[inner].header == block {
                    self.loops[inner].entering = frequency;
                    frequency *= TRIPS_PER_LOOP;
                }
                blocks[block].loop_depth = loops[inner].depth;
                for &exit in body.successors(block).iter().filter(|&&to| !loops.contains(inner, to)) {
                    self.loops[inner].leaving += frequency * prediction.probability(exit);
                }
            }
            blocks[block].frequency = frequency.clamp(LOWEST, HIGHEST);
        }
    }
}

/// The innermost loop that the only edge to a block leaves.
#[inline]
fn exited_loop(flow: Flow<'_>, block: Block) -> Option<Loop> {
    let &[from] = flow.body.predecessors(block) else { return None };
    flow.loops.innermost(from).filter(|&inner| !flow.loops.contains(inner, block))
}
