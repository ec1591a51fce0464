//! Whether one call is worth inlining. Weights are estimated machine instructions.

use ir_core::{Body, CallFlags, Inlining, SymbolData};

use super::summary::{Heat, Site, Size, Summary};
use crate::remarks::{Reason, require};

pub(super) const RECURSIVE: Reason = "it is recursive";
pub(super) const GROWN: Reason = "the caller has grown as much as it may";
const LARGE: Reason = "the callee is too large";

/// How much more than its call a callee may weigh.
const ALLOWANCE: u64 = 24;
/// The same, if it is marked [`Inlining::Preferred`].
const PREFERRED_ALLOWANCE: u64 = 80;
/// What a known argument adds to the allowance.
const KNOWN_ARGUMENT_BONUS: u64 = 6;
/// How much the copies of one callee may add to a module, if each use got one. Calls in loops are exempt.
const COPIES_ALLOWANCE: u64 = 320;
/// The most that a local function may weigh to be moved into its only caller.
const SINGLE_CALL_LIMIT: u64 = 1500;
/// The most that a function may weigh with copies of itself.
const UNROLLED_LIMIT: u64 = 120;
/// How much any function may grow. A large one may triple.
const GROWTH_ALLOWANCE: u64 = 2000;
/// How much a function's frame may grow. A deep recursion multiplies it.
const FRAME_ALLOWANCE: u64 = 512;

/// Which calls are inlined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InlinePolicy {
    /// Those with [`CallFlags::INLINE`], and those of functions marked [`Inlining::Always`].
    OnRequest,
    /// Those too where the time saved is likely to be worth the space.
    ByCost,
    /// As `ByCost`, with twice the allowance.
    Aggressive,
}

/// Whether a call with these flags, of a function that is marked so, asks to be inlined.
pub(super) fn is_requested(flags: CallFlags, callee: Inlining) -> bool {
    flags.contains(CallFlags::INLINE) || (callee == Inlining::Always && !flags.contains(CallFlags::NO_INLINE))
}

/// One call, with what is known of both ends.
pub(super) struct Candidate<'a> {
    pub site: &'a Site,
    pub callee: &'a Summary,
    pub callee_symbol: &'a SymbolData,
    /// Whether nothing else refers to the callee, so that it need not be compiled by itself.
    pub is_only_use: bool,
    /// How many operands of the module name the callee.
    pub uses: u32,
    /// The caller as it is in the module.
    pub original: Size,
    /// The caller with the calls chosen so far.
    pub grown: Size,
}

impl Candidate<'_> {
    /// Fails if the call is not to be inlined.
    pub(super) fn judge(&self, policy: InlinePolicy) -> Result<(), Reason> {
        self.check_possible()?;
        if self.is_requested() { Ok(()) } else { self.check_allowed(policy).and_then(|()| self.check_cost(policy)) }
    }

    pub(super) fn is_requested(&self) -> bool {
        is_requested(self.site.flags, self.callee_symbol.inlining)
    }

    /// Fails unless a function's call of itself is replaced with a copy that keeps its own. That halves the calls made.
    pub(super) fn judge_recursive(&self, policy: InlinePolicy) -> Result<(), Reason> {
        self.check_possible().and(self.check_allowed(policy))?;
        let total = self.grown + self.callee.size;
        let is_small = can_unroll_to(total, self.callee.has_exits, policy);
        let pays = self.site.heat != Heat::Cold && total.frame_bytes == 0 && is_small;
        require(pays, RECURSIVE)
    }

    fn check_allowed(&self, policy: InlinePolicy) -> Result<(), Reason> {
        let is_forbidden =
            self.site.flags.contains(CallFlags::NO_INLINE) || self.callee_symbol.inlining == Inlining::Never;
        require(!is_forbidden, "it is marked so")?;
        require(policy != InlinePolicy::OnRequest, "only requests are followed")?;
        require(!self.site.is_replaceable, "the callee is weak")?;
        require(!self.callee.has_alloca, "the callee allocates on the stack")
    }

    fn check_possible(&self) -> Result<(), Reason> {
        let total = self.grown + self.callee.size;
        // A tail call in a copy becomes a call. In place of another tail call, that would make a chain of them
        // take a frame each.
        let breaks_tail_calls = self.site.is_tail_call && self.callee.has_tail_call;
        require(!self.callee.needs_own_frame, "the callee needs a frame of its own")?;
        require(!breaks_tail_calls, "a chain of tail calls would take a frame each")?;
        require(total.nodes <= Body::MAX_NODES as u64 / 8 && total.slot_bytes <= Body::MAX_FRAME, GROWN)
    }

    fn check_cost(&self, policy: InlinePolicy) -> Result<(), Reason> {
        let (site, callee) = (self.site, self.callee);
        let total = self.grown + callee.size;
        require(total.frame_bytes <= self.original.frame_bytes + FRAME_ALLOWANCE, "the frame would grow too much")?;
        let growth = cost(callee.size).saturating_sub(site.weight.into());
        if growth == 0 {
            return Ok(());
        }
        require(site.heat != Heat::Cold, "it is cold")?;
        require(total.weight <= 3 * self.original.weight + GROWTH_ALLOWANCE, GROWN)?;
        if self.is_only_use {
            return require(growth <= SINGLE_CALL_LIMIT, LARGE);
        }
        let is_plain = site.heat != Heat::InLoop && self.callee_symbol.inlining != Inlining::Preferred;
        if is_plain && policy == InlinePolicy::ByCost && growth * u64::from(self.uses) > COPIES_ALLOWANCE {
            return Err("it is in no loop, and the callee is too large for so many uses");
        }
        // Most of a callee's checks and boxes vanish in its caller.
        let base = if self.callee_symbol.inlining == Inlining::Preferred || callee.has_exits {
            PREFERRED_ALLOWANCE
        } else {
            ALLOWANCE
        };
        let doublings = u32::from(site.heat == Heat::InLoop) + u32::from(policy == InlinePolicy::Aggressive);
        require(growth <= (base + KNOWN_ARGUMENT_BONUS * u64::from(site.known_arguments)) << doublings, LARGE)
    }
}

/// Whether a function may be so large with copies of itself.
pub(super) fn can_unroll_to(total: Size, has_exits: bool, policy: InlinePolicy) -> bool {
    cost(total) <= UNROLLED_LIMIT << (u32::from(has_exits) + u32::from(policy == InlinePolicy::Aggressive))
}

/// Nodes that weigh nothing still take time to compile.
fn cost(size: Size) -> u64 {
    size.weight.max(size.nodes / 16)
}
