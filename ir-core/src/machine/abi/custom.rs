//! The calling convention that a user defines.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;

use super::CallingRules;
use crate::machine::{CodegenError, Reg, RegClass, RegSet};

/// What [`Convention::Custom`](crate::Convention::Custom) means. Values that find no register go on the stack,
/// as they do in C.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CustomConvention {
    /// The argument registers of both files. Each file's are handed out in this order.
    pub args: Vec<Reg>,
    /// The result registers of both files, in the same way. Further results go in those of the C convention.
    pub results: Vec<Reg>,
    /// The registers that a callee leaves as it found them, beside the frame pointer. None carries an argument or a
    /// result.
    pub preserved: RegSet,
}

impl CustomConvention {
    /// The whole rules. `base` has the target's other choices, and the most argument registers that it allows.
    /// `preservable` are the registers that any of its conventions preserves. The rules live as long as the program,
    /// like all others.
    pub fn rules(&self, base: &CallingRules, preservable: RegSet) -> Result<&'static CallingRules, CodegenError> {
        let set = |files: [&[Reg]; 2]| files.into_iter().flatten().copied().collect::<RegSet>();
        // Prologues, epilogues and veneers use some of the others without asking.
        let usable = (set(base.args) | preservable) - base.preserved;
        let args = claim(&self.args, usable, "pass an argument in")?;
        let named_results = claim(&self.results, usable | set(base.results), "return a result in")?;
        let preserved: Vec<Reg> = (self.preserved - base.preserved).iter().collect();
        claim(&preserved, usable - args - named_results - set(base.results), "preserve")?;

        let further = base.results.into_iter().flatten().filter(|&&reg| !named_results.contains(reg));
        let results: Vec<Reg> = self.results.iter().chain(further).copied().collect();
        let (args, results, preserved) = (by_file(&self.args), by_file(&results), self.preserved | base.preserved);
        Ok(Box::leak(Box::new(CallingRules { args, results, preserved, ..*base })))
    }
}

/// The set of `regs`, if each is `free` and is named once.
fn claim(regs: &[Reg], free: RegSet, role: &str) -> Result<RegSet, CodegenError> {
    regs.iter().try_fold(RegSet::EMPTY, |claimed, &reg| {
        if (free - claimed).contains(reg) {
            return Ok(claimed.with(reg));
        }
        let reason = format!("the custom convention cannot {role} {reg:?}: it is reserved, or has another use");
        Err(CodegenError::Unsupported { node: None, reason })
    })
}

fn by_file(regs: &[Reg]) -> [&'static [Reg]; 2] {
    let file = |class| &*regs.iter().copied().filter(|reg| reg.class() == class).collect::<Vec<_>>().leak();
    [RegClass::Int, RegClass::Float].map(file)
}
