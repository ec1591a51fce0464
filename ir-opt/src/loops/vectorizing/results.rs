//! The results of loops that vector code may skip: what their phis would get next, if that is used after them.
//!
//! Such a use must take the result from whichever code made the last trip. It is changed only when all loops are done,
//! in one walk, since the passes for the later loops expect no new values among their operands.

use alloc::vec::Vec;
use core::ops::Range;

use ir_core::{Draft, Edge, EntityRef, Value};

#[derive(Clone, Debug)]
pub(super) struct LoopResult {
    /// The result in the original loop, the loop's nodes, and its way out.
    pub value: Value,
    pub nodes: Range<usize>,
    pub exit: Edge,
    /// Where the vector code leaves the result, and its load where both ways meet.
    pub variable: Value,
    pub merged: Value,
}

/// Gives the merged results to their users, and empties the list.
pub(super) fn hand_over(draft: &mut Draft, results: &mut Vec<LoopResult>) {
    results.sort_unstable_by_key(|result| result.value);
    let Some(span) = results.first().zip(results.last()).map(|(first, last)| first.value..=last.value) else { return };
    for user in (0..draft.body().nodes().len()).map(Value::new) {
        for position in 0..draft.body().operands(&draft.body()[user]).len() {
            let operand = draft.body().operands(&draft.body()[user])[position];
            if span.contains(&operand)
                && let Ok(found) = results.binary_search_by_key(&operand, |result| result.value)
                && !results[found].nodes.contains(&user.index())
            {
                draft.set_operand(user, position as u32, results[found].merged);
            }
        }
    }
    for LoopResult { value, exit, variable, .. } in results.drain(..) {
        draft.assign(variable, value);
        draft.insert_on(exit);
    }
}
