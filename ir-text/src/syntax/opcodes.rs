//! The table of the operations that the text can name.

use ir_core::Op;

/// Where a statement stands in the graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    /// Has no operands, and no place of its own.
    Constant,
    /// Belongs to the block that its first operand starts.
    Pinned,
    /// Floats.
    Pure,
    /// Starts a block.
    Start,
    /// Follows its first operand in a block.
    Chained,
    /// Follows its first operand, and ends the block.
    End,
}

/// Whether a statement has a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Yields {
    Never,
    Always,
    Maybe,
}

/// How an operation is written.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Form {
    pub name: &'static str,
    pub role: Role,
    pub yields: Yields,
    /// How many names the operands start with. A variadic operation may have more.
    pub references: u8,
    /// The operands after the names: `n` for a number, `i` for one that may be negative, `s` for a string and `p`
    /// for a prototype.
    pub literals: &'static [u8],
    /// For a variadic operation, how many operands `/N` does not count.
    pub uncounted: Option<u8>,
    /// How many operands there are at least, counting those that are left out.
    pub width: u8,
    /// Whether the reader has more to take or to note after the operands.
    pub has_suffix: bool,
}

impl Form {
    /// How many of the operands can be names.
    #[inline]
    pub(crate) fn most_references(&self) -> usize {
        if self.uncounted.is_some() { usize::MAX } else { self.references.into() }
    }
}

macro_rules! opcodes {
    ($($opcode:ident $name:literal $role:ident $yields:ident $references:literal $literals:literal $(.. $uncounted:literal)?;)*) => {
        /// The operation of a statement.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Opcode { $($opcode,)* }

        impl Opcode {
            pub(crate) const ALL: &[Opcode] = &[$(Opcode::$opcode),*];
        }

        static FORMS: [Form; Opcode::ALL.len()] = [$(Form {
            name: $name,
            role: Role::$role,
            yields: Yields::$yields,
            references: $references,
            literals: $literals.as_bytes(),
            uncounted: opcodes!(@optional $($uncounted)?),
            width: $references + $literals.len() as u8,
            has_suffix: Opcode::$opcode.is_extension()
                || matches!(Opcode::$opcode, Opcode::Param | Opcode::ArgVal | Opcode::VaArg | Opcode::AFree),
        }),*];
    };
    (@optional) => { None };
    (@optional $value:literal) => { Some($value) };
}

opcodes! {
    // These have a syntax of their own, and their names appear only in messages.
    Null "null" Constant Never 0 "";
    Number "a constant" Constant Always 0 "";
    Lanes "a constant" Constant Always 0 "";
    Symbol "a symbol" Constant Always 0 "";
    Label "a label" Constant Always 0 "";
    Func "a function" Constant Always 0 "";
    FuncAddress "a function" Constant Always 0 "";
    Builtin "a function" Constant Always 0 "";

    Eq "EQ" Pure Always 2 "";
    Ne "NE" Pure Always 2 "";
    Lt "LT" Pure Always 2 "";
    Ge "GE" Pure Always 2 "";
    Le "LE" Pure Always 2 "";
    Gt "GT" Pure Always 2 "";
    Ult "ULT" Pure Always 2 "";
    Uge "UGE" Pure Always 2 "";
    Ule "ULE" Pure Always 2 "";
    Ugt "UGT" Pure Always 2 "";
    Ordered "ORDERED" Pure Always 2 "";
    Unordered "UNORDERED" Pure Always 2 "";

    Add "ADD" Pure Always 2 "";
    Sub "SUB" Pure Always 2 "";
    Mul "MUL" Pure Always 2 "";
    Div "DIV" Pure Always 3 "";
    Mod "MOD" Pure Always 3 "";
    Neg "NEG" Pure Always 1 "";
    Abs "ABS" Pure Always 1 "";
    Min "MIN" Pure Always 2 "";
    Max "MAX" Pure Always 2 "";
    AddOv "ADD_OV" Pure Always 2 "";
    SubOv "SUB_OV" Pure Always 2 "";
    MulOv "MUL_OV" Pure Always 2 "";
    Overflow "OVERFLOW" Pure Always 1 "";
    Not "NOT" Pure Always 1 "";
    And "AND" Pure Always 2 "";
    Or "OR" Pure Always 2 "";
    Xor "XOR" Pure Always 2 "";
    Shl "SHL" Pure Always 2 "";
    Shr "SHR" Pure Always 2 "";
    Sar "SAR" Pure Always 2 "";
    Rol "ROL" Pure Always 2 "";
    Ror "ROR" Pure Always 2 "";
    Bswap "BSWAP" Pure Always 1 "";
    Ctpop "CTPOP" Pure Always 1 "";
    Ctlz "CTLZ" Pure Always 1 "";
    Cttz "CTTZ" Pure Always 1 "";
    Cond "COND" Pure Always 3 "";

    Sext "SEXT" Pure Always 1 "";
    Zext "ZEXT" Pure Always 1 "";
    Trunc "TRUNC" Pure Always 1 "";
    Bitcast "BITCAST" Pure Always 1 "";
    Int2Fp "INT2FP" Pure Always 1 "";
    Fp2Int "FP2INT" Pure Always 1 "";
    Fp2Fp "FP2FP" Pure Always 1 "";
    Proto "PROTO" Pure Always 1 "p";

    Param "PARAM" Pinned Always 1 "sn";
    Var "VAR" Pinned Always 1 "s";
    Phi "PHI" Pinned Always 1 "" .. 1;
    Copy "COPY" Pure Always 1 "n";
    Pi "PI" Pure Always 2 "";
    FrameAddr "FRAME_ADDR" Pure Always 0 "";
    VarAddr "VADDR" Pure Always 1 "";
    ArgVal "ARGVAL" Pure Always 1 "nn";

    Start "START" Start Never 1 "";
    Begin "BEGIN" Start Never 2 "";
    IfTrue "IF_TRUE" Start Never 1 "n";
    IfFalse "IF_FALSE" Start Never 1 "n";
    CaseVal "CASE_VAL" Start Never 2 "n";
    CaseRange "CASE_RANGE" Start Never 3 "";
    CaseDefault "CASE_DEFAULT" Start Never 1 "n";
    Merge "MERGE" Start Never 1 "" .. 0;
    LoopBegin "LOOP_BEGIN" Start Never 1 "" .. 0;
    Entry "ENTRY" Start Never 1 "n";

    End "END" End Never 1 "";
    LoopEnd "LOOP_END" End Never 1 "";
    If "IF" End Never 2 "";
    Switch "SWITCH" End Never 2 "";
    IGoto "IGOTO" End Never 2 "";
    Return "RETURN" End Never 3 "";
    IJmp "IJMP" End Never 3 "";
    Unreachable "UNREACHABLE" End Never 3 "";

    Load "LOAD" Chained Always 2 "";
    Store "STORE" Chained Never 3 "";
    VarLoad "VLOAD" Chained Always 2 "";
    VarStore "VSTORE" Chained Never 3 "";
    LoadVolatile "LOAD_v" Chained Always 2 "";
    StoreVolatile "STORE_v" Chained Never 3 "";
    VarLoadVolatile "VLOAD_v" Chained Always 2 "";
    VarStoreVolatile "VSTORE_v" Chained Never 3 "";
    Alloca "ALLOCA" Chained Always 2 "";
    AFree "AFREE" Chained Never 2 "";
    BlockBegin "BLOCK_BEGIN" Chained Always 1 "";
    BlockEnd "BLOCK_END" Chained Never 2 "";
    Tls "TLS" Chained Always 1 "ii";
    Trap "TRAP" Chained Never 1 "";
    Call "CALL" Chained Maybe 2 "" .. 2;
    TailCall "TAILCALL" Chained Maybe 2 "" .. 2;
    VaStart "VA_START" Chained Never 2 "";
    VaArg "VA_ARG" Chained Always 2 "n";
    VaCopy "VA_COPY" Chained Never 3 "";
    VaEnd "VA_END" Chained Never 2 "";
    Guard "GUARD" Chained Never 3 "";
    GuardNot "GUARD_NOT" Chained Never 3 "";
    Snapshot "SNAPSHOT" Chained Never 1 "" .. 1;
    ExitCall "EXITCALL" Chained Maybe 2 "";
    RLoad "RLOAD" Chained Always 1 "nn";
    RStore "RSTORE" Chained Never 2 "n";

    // Extensions, from here on.
    MulHigh "MUL_HIGH" Pure Always 2 "";
    AddCarry "ADD_CARRY" Pure Always 3 "";
    SubBorrow "SUB_BORROW" Pure Always 3 "";
    Carry "CARRY" Pure Always 3 "";
    Borrow "BORROW" Pure Always 3 "";
    Copysign "COPYSIGN" Pure Always 2 "";
    BitReverse "BIT_REVERSE" Pure Always 1 "";
    Sqrt "SQRT" Pure Always 1 "";
    Floor "FLOOR" Pure Always 1 "";
    Ceil "CEIL" Pure Always 1 "";
    FTrunc "FTRUNC" Pure Always 1 "";
    Nearest "NEAREST" Pure Always 1 "";
    Fma "FMA" Pure Always 3 "";
    Fp2IntSat "FP2INT_SAT" Pure Always 1 "";
    TlsAddr "TLS_ADDR" Pure Always 1 "";
    ArgRet "ARGRET" Pure Always 1 "nn";
    Result "RESULT" Pure Always 1 "n";
    ReturnAll "RETURN_ALL" End Never 1 "" .. 1;
    MemCopy "MEMCPY" Chained Never 4 "";
    MemMove "MEMMOVE" Chained Never 4 "";
    MemFill "MEMSET" Chained Never 4 "";
    AtomicLoad "ATOMIC_LOAD" Chained Always 2 "";
    AtomicStore "ATOMIC_STORE" Chained Never 3 "";
    AtomicRmw "ATOMIC_RMW" Chained Always 3 "";
    AtomicCas "ATOMIC_CAS" Chained Always 4 "";
    Fence "FENCE" Chained Never 1 "";
    Code "CODE" Chained Maybe 1 "" .. 1;

    // Operations of vectors alone, from here on.
    Splat "SPLAT" Pure Always 1 "";
    ExtractLane "EXTRACT_LANE" Pure Always 1 "n";
    InsertLane "INSERT_LANE" Pure Always 2 "n";
    Shuffle "SHUFFLE" Pure Always 3 "";
    Swizzle "SWIZZLE" Pure Always 2 "";
    Concat "CONCAT" Pure Always 2 "";
    LowHalf "LOW_HALF" Pure Always 1 "";
    HighHalf "HIGH_HALF" Pure Always 1 "";
    BitSelect "BIT_SELECT" Pure Always 3 "";
    AddSat "ADD_SAT" Pure Always 2 "";
    SubSat "SUB_SAT" Pure Always 2 "";
    Average "AVERAGE" Pure Always 2 "";
    MulQ15 "MUL_Q15" Pure Always 2 "";
    MulAdd "MUL_ADD" Pure Always 3 "";
    Narrow "NARROW" Pure Always 2 "";
    AddPairs "ADD_PAIRS" Pure Always 1 "";
    DotPairs "DOT_PAIRS" Pure Always 2 "";
    SumDistances "SUM_DISTANCES" Pure Always 2 "";
    Bitmask "BITMASK" Pure Always 1 "";
    AnyTrue "ANY_TRUE" Pure Always 1 "";
    AllTrue "ALL_TRUE" Pure Always 1 "";
    ReduceAdd "REDUCE_ADD" Pure Always 1 "";
    ReduceMul "REDUCE_MUL" Pure Always 1 "";
    ReduceAnd "REDUCE_AND" Pure Always 1 "";
    ReduceOr "REDUCE_OR" Pure Always 1 "";
    ReduceXor "REDUCE_XOR" Pure Always 1 "";
    ReduceMin "REDUCE_MIN" Pure Always 1 "";
    ReduceMax "REDUCE_MAX" Pure Always 1 "";
}

/// The operation that an arithmetic opcode stands for, by the class of its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Arithmetic {
    pub signed: Option<Op>,
    pub unsigned: Option<Op>,
    pub float: Option<Op>,
}

impl Opcode {
    #[inline]
    pub(crate) fn form(self) -> &'static Form {
        &FORMS[self as usize]
    }

    pub(crate) fn name(self) -> &'static str {
        self.form().name
    }

    #[inline]
    pub(crate) fn role(self) -> Role {
        self.form().role
    }

    /// Whether dstogov/ir lacks the operation.
    pub(crate) const fn is_extension(self) -> bool {
        self as u8 >= Opcode::MulHigh as u8
    }

    /// The meaning of an operation whose first operand has the type of its result.
    #[inline(always)]
    pub(crate) const fn arithmetic(self) -> Option<Arithmetic> {
        const fn by_sign(signed: Op, unsigned: Op, float: Option<Op>) -> Arithmetic {
            Arithmetic { signed: Some(signed), unsigned: Some(unsigned), float }
        }
        const fn any(int: Op, float: Op) -> Arithmetic {
            by_sign(int, int, Some(float))
        }
        const fn int(op: Op) -> Arithmetic {
            by_sign(op, op, None)
        }
        const fn float(op: Op) -> Arithmetic {
            Arithmetic { signed: None, unsigned: None, float: Some(op) }
        }
        Some(match self {
            Opcode::Add => any(Op::Add, Op::FAdd),
            Opcode::Sub => any(Op::Sub, Op::FSub),
            Opcode::Mul => any(Op::Mul, Op::FMul),
            Opcode::Neg => any(Op::Neg, Op::FNeg),
            Opcode::Abs => Arithmetic { signed: Some(Op::Abs), unsigned: None, float: Some(Op::FAbs) },
            Opcode::Div => by_sign(Op::SDiv, Op::UDiv, Some(Op::FDiv)),
            Opcode::Mod => by_sign(Op::SRem, Op::URem, None),
            Opcode::Min => by_sign(Op::SMin, Op::UMin, Some(Op::FMin)),
            Opcode::Max => by_sign(Op::SMax, Op::UMax, Some(Op::FMax)),
            Opcode::MulHigh => by_sign(Op::SMulHigh, Op::UMulHigh, None),
            Opcode::AddOv => int(Op::Add),
            Opcode::SubOv => int(Op::Sub),
            Opcode::MulOv => int(Op::Mul),
            Opcode::AddCarry => int(Op::AddCarry),
            Opcode::SubBorrow => int(Op::SubBorrow),
            Opcode::Not => int(Op::Not),
            Opcode::And => int(Op::And),
            Opcode::Or => int(Op::Or),
            Opcode::Xor => int(Op::Xor),
            Opcode::Shl => int(Op::Shl),
            Opcode::Shr => int(Op::LShr),
            Opcode::Sar => int(Op::AShr),
            Opcode::Rol => int(Op::Rotl),
            Opcode::Ror => int(Op::Rotr),
            Opcode::Bswap => int(Op::Bswap),
            Opcode::BitReverse => int(Op::BitReverse),
            Opcode::Ctpop => int(Op::Popcnt),
            Opcode::Ctlz => int(Op::Clz),
            Opcode::Cttz => int(Op::Ctz),
            Opcode::Copysign => float(Op::Copysign),
            Opcode::Sqrt => float(Op::Sqrt),
            Opcode::Floor => float(Op::Floor),
            Opcode::Ceil => float(Op::Ceil),
            Opcode::FTrunc => float(Op::FTrunc),
            Opcode::Nearest => float(Op::Nearest),
            Opcode::Fma => float(Op::Fma),
            _ => return None,
        })
    }

    /// The signed and the unsigned test that `OVERFLOW` makes of this operation.
    pub(crate) fn overflow_tests(self) -> Option<[Op; 2]> {
        match self {
            Opcode::AddOv => Some([Op::SAddOverflow, Op::UAddOverflow]),
            Opcode::SubOv => Some([Op::SSubOverflow, Op::USubOverflow]),
            Opcode::MulOv => Some([Op::SMulOverflow, Op::UMulOverflow]),
            _ => None,
        }
    }
}
