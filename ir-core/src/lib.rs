#![doc = include_str!("../README.md")]
#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

#[macro_use]
mod macros;

pub mod analysis;
mod block_lists;
mod build;
mod entity_vec;
pub mod eval;
mod fold;
mod ir;
pub mod machine;
mod sweep;
mod verify;

pub use block_lists::BlockLists;
pub use build::FaultExit;
pub use build::{
    BuildError, Builder, Emitter, GuestReg, GuestRegs, IntoValue, Literal, Misuse, NodeWriter, Results, Scope,
    SwitchArm, Variable,
};
pub use build::{Deopt, ExitTarget, OnOverflow};
pub use build::{INVALIDATED, PATCHABLE};
pub use cranelift_entity::EntityRef;
pub use entity_vec::EntityVec;
#[cfg(feature = "serde")]
pub use ir::Outline;
pub use ir::{
    AliasClass, Attribute, AttributeKind, Block, BlockRef, Body, CallFlags, CalleeFlags, Case, Chunk, CodeRef, Comdat,
    ComdatSelection, Convention, Data, DataAddress, DefineError, Definition, DllStorage, Field, FloatCond, Function,
    GuardExit, HostFunction, HostType, Initializer, InlineCode, Inlining, IntCond, Layout, LinkAttributes, Linkage,
    MemFlags, Module, NoWrap, Node, Op, OpClass, Ordering, Param, Passing, Pattern, Probability, Retention, RmwOp,
    Routine, Section, SigRef, Signature, Slot, SlotData, SourceLoc, Span, Splitting, StructClass, StructRule, Symbol,
    SymbolData, SymbolProperties, Type, Typing, Value, Vector, VectorOp, Visibility,
};
pub use ir::{CALL_HELPER, Catcher, Clause, THROW};
pub use ir::{CodeEffect, FloatFlags, FloatMode, PrefetchHint, RegField, StrictOp};
pub use ir::{InlineTree, InlinedCall, InlinedCallData, ModulePart};
pub use ir::{LimitPath, TrapCode};
pub use sweep::{Checkpoint, Copier, Destination, Draft, Edge, Rewrite, Sweep};
pub use verify::{ErrorSite, Rule, Verifier, VerifyError};
