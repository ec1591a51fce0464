//! The calling convention that a user defines.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;

use super::CallingRules;
use crate::machine::{CodegenError, Reg, RegClass, RegSet};

/// What [`Convention::Custom`](crate::Convention::Custom) means. Results, and arguments that find no register, go
/// where the `preserve_none` convention puts them, so a target without that one has no custom one.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CustomConvention {
    /// The argument registers of both files. Each file's are handed out in this order.
    pub args: Vec<Reg>,
    /// The registers that a callee leaves as it found them, beside the frame pointer. None carries an argument or a
    /// result.
    pub preserved: RegSet,
}

impl CustomConvention {
    /// The whole rules, from a target's own. `preservable` are the registers that any of its conventions preserves.
    /// The rules live as long as the program, like all others.
    pub fn rules(
        &self,
        preserve_none: &CallingRules,
        preservable: RegSet,
    ) -> Result<&'static CallingRules, CodegenError> {
        let set = |files: [&[Reg]; 2]| files.into_iter().flatten().copied().collect::<RegSet>();
        // Prologues, epilogues and veneers use some of the others without asking.
        let mut free = (set(preserve_none.args) | preservable) - preserve_none.preserved;
        let refuse = |reg: Reg, role| {
            let reason = format!("the custom convention cannot {role} {reg:?}: it is reserved, or has another use");
            Err(CodegenError::Unsupported { node: None, reason })
        };
        for &reg in &self.args {
            if !free.contains(reg) {
                return refuse(reg, "pass an argument in");
            }
            free = free.without(reg);
        }
        if let Some(reg) = (self.preserved - preserve_none.preserved - (free - set(preserve_none.results))).first() {
            return refuse(reg, "preserve");
        }
        let file = |class| &*self.args.iter().copied().filter(|reg| reg.class() == class).collect::<Vec<_>>().leak();
        let (args, preserved) = ([RegClass::Int, RegClass::Float].map(file), self.preserved | preserve_none.preserved);
        Ok(Box::leak(Box::new(CallingRules { args, preserved, ..*preserve_none })))
    }
}
