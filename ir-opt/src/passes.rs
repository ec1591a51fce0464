//! The optimizations that can be switched on and off.

/// Declares each optimization with its bit, its name and the lowest level that runs it.
macro_rules! passes {
    ($($(#[doc = $doc:literal])* $pass:ident $bit:literal $name:literal $level:literal;)*) => {
        bitflags::bitflags! {
            /// A set of optimizations. Each can be switched off alone. Several may share one sweep over the body.
            #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
            pub struct Passes: u64 { $($(#[doc = $doc])* const $pass = 1 << $bit;)* }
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
    /// A load takes the value that an earlier load or store has seen, or that read-only data holds.
    LOADS 3 "loads" 1;
    /// Stores that are overwritten, or that change nothing, go.
    DEAD_STORES 4 "dead-stores" 1;
    /// Branches and guards decide the later ones that they imply.
    FACTS 5 "facts" 1;
    /// Calls of builtins such as `sqrt` become operations.
    BUILTINS 6 "builtins" 1;
    /// Constants inside an address move into the offset of the access.
    ADDRESSES 7 "addresses" 2;
    /// Optimistic conditional constant propagation around loops.
    SCCP 8 "sccp" 2;
    /// An edge that decides the next branch goes around it.
    THREADING 9 "threading" 2;
    /// Small branches become selections, and empty ones go.
    IF_CONVERSION 10 "if-conversion" 2;
    /// A call whose result is returned becomes a jump.
    TAIL_CALLS 11 "tail-calls" 2;
    /// Loops test at the bottom.
    INVERSION 12 "inversion" 2;
    /// Invariant loads leave loops.
    HOISTING 13 "hoisting" 2;
    /// A location that a loop keeps writing stays in a register.
    PROMOTION 14 "promotion" 2;
    /// Narrow counters that index get the width of a pointer.
    WIDENING 15 "widening" 2;
    /// More rounds of the passes above, for what the first has uncovered.
    REPEAT 16 "repeat" 3;
    /// Short loops with a constant number of trips become straight code.
    PEELING 17 "peeling" 2;
    /// Small counted loops make several trips for each test.
    UNROLLING 18 "unrolling" 3;
    /// Structs that are copied whole are split into their fields, so that those can become SSA values.
    SPLITTING 19 "splitting" 2;
    /// A chain of comparisons of one integer becomes a test of a range, or of a bit.
    MERGING 20 "merging" 2;
    /// A function that ends by calling itself becomes a loop.
    RECURSION 21 "recursion" 2;
    /// Loops that make calls are inverted and widened too.
    CALLING_LOOPS 22 "calling-loops" 3;
    /// A load of what the trip before has stored takes it from a register.
    CARRYING 23 "carrying" 2;
    /// Counted loops over arrays make several trips at once, in the lanes of vectors.
    VECTORIZING 24 "vectorizing" 2;
    /// Known bits and ranges decide the checks of a function that has guards, or checks in a loop.
    RANGES 25 "ranges" 2;
    /// A value that is boxed on every way into a join travels unboxed.
    UNBOXING 26 "unboxing" 2;
    /// A loop gets a twin without its checks, and tests that choose it.
    VERSIONING 27 "versioning" 2;
    /// What only exits need is computed there, and objects that only they see are made there.
    SINKING 28 "sinking" 2;
    /// Logic on the flags of a subtraction becomes one comparison.
    FLAGS 29 "flags" 2;
    /// A search without branches prefetches both places at which it may look next.
    PREFETCHING 30 "prefetching" 2;
    /// Neighbouring bytes that are put together to an integer are loaded at once, and those of one integer stored at once.
    COMBINING 31 "combining" 2;
    /// In a loop, a load behind a join takes what each way in has seen.
    LOAD_PRE 32 "load-pre" 3;
    /// In a function with guards, a cold path that rejoins a loop finishes the trip in a copy of its own.
    SLOW_PATHS 33 "slow-paths" 2;
    /// A function in which a loop has been versioned gets `unrolling`, to make up for the checks that stay.
    TWIN_UNROLLING 34 "twin-unrolling" 2;
    /// Stores to neighbouring places become one, and what they store is computed in the lanes of vectors.
    SLP 35 "slp" 2;
    /// A loop that only counts and sums starts at its last trips.
    FINAL_VALUES 36 "final-values" 2;
    /// In an address, the product of a counter and a fixed value becomes a running sum.
    STRENGTH_REDUCTION 37 "strength-reduction" 2;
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
