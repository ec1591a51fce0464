//! The optimizations that can be switched on and off.

/// Declares each optimization with its bit, its name and the lowest level that runs it.
macro_rules! passes {
    ($($(#[doc = $doc:literal])* $pass:ident $bit:literal $name:literal $level:literal;)*) => {
        bitflags::bitflags! {
            /// A set of optimizations. Each can be switched off alone. Several may share one sweep over the body.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct Passes: u32 { $($(#[doc = $doc])* const $pass = 1 << $bit;)* }
        }

        const TABLE: &[(Passes, &str, u8)] = &[$((Passes::$pass, $name, $level)),*];
    };
}

passes! {
    /// Slots whose address goes nowhere become SSA values, field by field.
    MEM2REG 0 "mem2reg" 0;
    /// Global code motion: pure nodes leave loops and sink into the branches that use them.
    GCM 1 "gcm" 1;
    /// Blocks are laid out by probability, with cold ones last.
    LAYOUT 2 "layout" 1;
}

impl Passes {
    /// What an optimization level from 0 to 3 runs.
    pub fn for_level(level: u8) -> Passes {
        TABLE.iter().filter(|&&(.., lowest)| lowest <= level).map(|&(pass, ..)| pass).collect()
    }

    /// The optimization with a name that [`names`](Self::names) gives.
    pub fn named(name: &str) -> Option<Passes> {
        TABLE.iter().find(|&&(_, other, _)| other == name).map(|&(pass, ..)| pass)
    }

    /// The name of each member, such as `gcm`.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        TABLE.iter().filter(move |&&(pass, ..)| self.contains(pass)).map(|&(_, name, _)| name)
    }
}
