//! Modules: functions and data under names, and the tables that their bodies share.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::fmt;
use core::hash::BuildHasher;
use core::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

use super::{AliasClass, Body, CodeRef, SigRef, Signature, Symbol, Type};
use crate::machine::{Reg, RegSet};
use crate::verify::{Verifier, VerifyError, check_signature};

/// Who can see a symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    /// Only this module.
    Local,
    /// Everyone. Without a definition here, it must be found elsewhere.
    Global,
    /// As `Global`, but a definition gives way to another, and a symbol that is found nowhere has the address 0.
    Weak,
}

/// Whether calls of a function are inlined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Inlining {
    /// Where it pays.
    #[default]
    ByCost,
    /// Where it pays, with a larger allowance.
    Preferred,
    /// Wherever possible.
    Always,
    /// Nowhere.
    Never,
}

/// A pointer inside a data object, filled in when the module is linked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DataAddress {
    /// Where the pointer is, in bytes from the start of the object.
    pub offset: u64,
    /// What it points to.
    pub target: Symbol,
    /// What is added to the target's address.
    pub addend: i64,
}

/// A data object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Data {
    /// The size in bytes.
    pub size: u64,
    /// The alignment in bytes, a power of two.
    pub align: u32,
    /// Whether the program may change it.
    pub is_writable: bool,
    /// Its first bytes. The rest are zero.
    pub bytes: Vec<u8>,
    /// The pointers in it, which replace the bytes at their offsets.
    pub addresses: Vec<DataAddress>,
}

impl Data {
    /// The size of the largest object.
    pub const MAX_SIZE: u64 = 1 << 31;

    /// The alignment that the object is given: more than it needs if it is large, so that vectors which step through
    /// it do not straddle cache lines.
    pub fn placed_align(&self) -> u32 {
        const WIDEST_VECTOR: u32 = 32;
        if self.size >= 8 * u64::from(WIDEST_VECTOR) { self.align.max(WIDEST_VECTOR) } else { self.align }
    }

    /// A read-only object that holds these bytes.
    pub fn constant(bytes: impl Into<Vec<u8>>, align: u32) -> Data {
        let bytes = bytes.into();
        Data { size: bytes.len() as u64, align, is_writable: false, bytes, addresses: Vec::new() }
    }

    /// A writable object that starts as zeros.
    pub fn zeroed(size: u64, align: u32) -> Data {
        Data { size, is_writable: true, ..Data::constant([], align) }
    }
}

/// What a symbol stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Definition {
    /// Nothing in this module, so far.
    External,
    /// A function.
    Function(Box<Body>),
    /// A data object.
    Data(Data),
    /// A block of this function; see [`Body::label`]. If the block is optimized away, the address is one that traps.
    Label(Symbol),
    /// The address of another symbol.
    Alias(Symbol),
}

/// All that a module knows of a symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SymbolData {
    name: String,
    definition: Definition,
    /// Who can see it.
    pub linkage: Linkage,
    /// Its signature, if it is known to be a function.
    pub sig: Option<SigRef>,
    /// Whether calls of it are inlined.
    pub inlining: Inlining,
    /// Whether it is data of which each thread has its own copy.
    pub is_thread_local: bool,
}

impl SymbolData {
    /// The name, which no other symbol of the module has.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the symbol stands for.
    #[inline]
    pub fn definition(&self) -> &Definition {
        &self.definition
    }
}

/// Machine code that is copied into a function as it is. It must be position-independent and fall off its end.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InlineCode {
    /// The instructions.
    pub bytes: Vec<u8>,
    /// The type of each operand, and the register in which the code expects it.
    pub inputs: Vec<(Type, Reg)>,
    /// The type of each result, and the register in which the code leaves it.
    pub outputs: Vec<(Type, Reg)>,
    /// The other registers that it changes. It may always change the flags and memory.
    pub clobbers: RegSet,
}

impl InlineCode {
    /// For code that has no bytes, and so is only a barrier: which input each output finds in its register.
    pub fn inputs_handed_on(&self) -> Option<Vec<usize>> {
        let inputs = self.outputs.iter().map(|output| self.inputs.iter().position(|input| input == output));
        if self.bytes.is_empty() { inputs.collect() } else { None }
    }
}

/// A function without parameters that runs when the module is loaded or unloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Initializer {
    /// Constructors run in ascending order of priority, destructors in descending order.
    pub priority: u16,
    /// The function.
    pub function: Symbol,
}

/// Why a module refused a definition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DefineError {
    /// The symbol has a definition already, which is not weak.
    Duplicate(String),
    /// The data object or alias is malformed.
    Malformed {
        /// The symbol's name.
        name: String,
        /// The rule that it breaks.
        rule: &'static str,
    },
    /// The body breaks a rule of the IR.
    Invalid {
        /// The function's name.
        name: String,
        /// The node and the rule.
        error: VerifyError,
    },
}

impl fmt::Display for DefineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DefineError::Duplicate(name) => write!(f, "`{name}` is defined twice"),
            DefineError::Malformed { name, rule } => write!(f, "`{name}`: {rule}"),
            DefineError::Invalid { name, error } => write!(f, "in `{name}`: {error}"),
        }
    }
}

impl core::error::Error for DefineError {}

/// Functions and data that refer to one another by [`Symbol`]. Every body in a module has been verified.
#[derive(Clone, Debug)]
pub struct Module {
    pointer: Type,
    symbols: PrimaryMap<Symbol, SymbolData>,
    symbols_by_name: HashTable<Symbol>,
    signatures: PrimaryMap<SigRef, Signature>,
    interned_signatures: HashTable<SigRef>,
    /// Spares the verifier from checking a signature at each call.
    has_bad_signature: bool,
    inline_code: PrimaryMap<CodeRef, InlineCode>,
    /// The parent of each class. A parent has a lower number than its children.
    alias_parents: Vec<AliasClass>,
    named_alias_classes: BTreeMap<(AliasClass, String), AliasClass>,
    /// The functions that run before any other.
    pub constructors: Vec<Initializer>,
    /// The functions that run when the program ends.
    pub destructors: Vec<Initializer>,
}

impl Default for Module {
    /// An empty module for this process.
    fn default() -> Module {
        Module::new(Type::POINTER)
    }
}

impl Module {
    /// An empty module whose addresses are of the type `pointer`.
    pub fn new(pointer: Type) -> Module {
        Module {
            pointer,
            symbols: PrimaryMap::new(),
            symbols_by_name: HashTable::new(),
            signatures: PrimaryMap::new(),
            interned_signatures: HashTable::new(),
            has_bad_signature: false,
            inline_code: PrimaryMap::new(),
            alias_parents: vec![AliasClass::ANY],
            named_alias_classes: BTreeMap::new(),
            constructors: Vec::new(),
            destructors: Vec::new(),
        }
    }

    /// The type of an address.
    #[inline]
    pub fn pointer(&self) -> Type {
        self.pointer
    }

    /// Every symbol, in the order of declaration.
    #[inline]
    pub fn symbols(&self) -> &PrimaryMap<Symbol, SymbolData> {
        &self.symbols
    }

    /// Every signature.
    #[inline]
    pub fn signatures(&self) -> &PrimaryMap<SigRef, Signature> {
        &self.signatures
    }

    /// Every piece of inline code.
    pub fn inline_code(&self) -> &PrimaryMap<CodeRef, InlineCode> {
        &self.inline_code
    }

    /// Every function that is defined here.
    pub fn functions(&self) -> impl Iterator<Item = (Symbol, &Body)> {
        self.symbols.keys().filter_map(|symbol| Some((symbol, self.body(symbol)?)))
    }

    /// The body of a function that is defined here.
    #[inline]
    pub fn body(&self, symbol: Symbol) -> Option<&Body> {
        match &self.symbols.get(symbol)?.definition {
            Definition::Function(body) => Some(body),
            _ => None,
        }
    }

    /// The symbol that an alias finally stands for, or `symbol` itself.
    pub fn resolve(&self, mut symbol: Symbol) -> Symbol {
        while let Definition::Alias(target) = self[symbol].definition {
            symbol = target;
        }
        symbol
    }

    /// The symbol of this name.
    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.symbols_by_name.find(FxBuildHasher.hash_one(name), |&symbol| self[symbol].name == name).copied()
    }

    /// The symbol of this name that everyone can see, made if there is none. A local symbol that has the name
    /// gives it up, so several files can be read into one module.
    pub fn declare(&mut self, name: &str) -> Symbol {
        match self.find(name) {
            Some(symbol) if self[symbol].linkage != Linkage::Local => return symbol,
            Some(local) => {
                let unused_name = self.unused_name(name);
                let entry = self.symbols_by_name.find_entry(FxBuildHasher.hash_one(name), |&symbol| symbol == local);
                entry.expect("it was just found").remove();
                self.symbols[local].name = unused_name;
                self.index_name(local);
            }
            None => {}
        }
        self.add_symbol(name.into(), Linkage::Global)
    }

    /// A new symbol that only this module can see. If the name is taken, it gets a suffix.
    pub fn declare_local(&mut self, name: &str) -> Symbol {
        self.add_symbol(self.unused_name(name), Linkage::Local)
    }

    fn unused_name(&self, name: &str) -> String {
        let suffixed = (self.symbols.len()..).map(|suffix| format!("{name}.{suffix}"));
        let mut candidates = core::iter::once(name.into()).chain(suffixed);
        candidates.find(|candidate| self.find(candidate).is_none()).expect("the suffixes never run out")
    }

    fn add_symbol(&mut self, name: String, linkage: Linkage) -> Symbol {
        let (definition, inlining) = (Definition::External, Inlining::ByCost);
        let symbol =
            self.symbols.push(SymbolData { name, definition, linkage, sig: None, inlining, is_thread_local: false });
        self.index_name(symbol);
        symbol
    }

    fn index_name(&mut self, symbol: Symbol) {
        let hash = |&symbol: &Symbol| FxBuildHasher.hash_one(self.symbols[symbol].name());
        self.symbols_by_name.insert_unique(hash(&symbol), symbol, hash);
    }

    /// The reference to a signature. Equal signatures get the same one.
    pub fn intern(&mut self, signature: &Signature) -> SigRef {
        let signatures = &mut self.signatures;
        let hash = FxBuildHasher.hash_one(signature);
        if let Some(&sig) = self.interned_signatures.find(hash, |&sig| signatures[sig] == *signature) {
            return sig;
        }
        let sig = signatures.push(signature.clone());
        self.interned_signatures.insert_unique(hash, sig, |&sig| FxBuildHasher.hash_one(&signatures[sig]));
        self.has_bad_signature |= check_signature(self, signature).is_err();
        sig
    }

    #[inline]
    pub(crate) fn has_bad_signature(&self) -> bool {
        self.has_bad_signature
    }

    /// Adds a piece of inline code.
    pub fn add_inline_code(&mut self, code: InlineCode) -> CodeRef {
        self.inline_code.push(code)
    }

    /// A new alias class below `parent`. Past [`AliasClass::LIMIT`] it is `parent` itself, which promises less.
    pub fn alias_class(&mut self, parent: AliasClass) -> AliasClass {
        if self.alias_parents.len() == AliasClass::LIMIT || parent.index() >= self.alias_parents.len() {
            return parent;
        }
        self.alias_parents.push(parent);
        AliasClass::new(self.alias_parents.len() - 1)
    }

    /// The class of this name below `parent`, made if there is none. Files that are read one by one share classes so.
    pub fn named_alias_class(&mut self, parent: AliasClass, name: &str) -> AliasClass {
        let key = (parent, name.into());
        let class = self.named_alias_classes.get(&key).copied().unwrap_or_else(|| self.alias_class(parent));
        self.named_alias_classes.insert(key, class);
        class
    }

    /// The parent of each alias class, by its index. The root is its own parent.
    #[inline]
    pub fn alias_parents(&self) -> &[AliasClass] {
        &self.alias_parents
    }

    /// Whether accesses of two classes can overlap.
    #[inline]
    pub fn may_alias(&self, a: AliasClass, b: AliasClass) -> bool {
        let (ancestor, mut class) = (a.min(b), a.max(b));
        while class > ancestor {
            class = self.alias_parents[class.index()];
        }
        class == ancestor
    }

    /// Checks a definition and gives it to a symbol. It replaces a weak one; the caller then sets the linkage.
    pub fn define(&mut self, symbol: Symbol, definition: Definition) -> Result<(), DefineError> {
        self.define_with(symbol, definition, &mut Verifier::default())
    }

    /// As [`define`](Self::define), with a verifier whose memory is reused.
    pub fn define_with(
        &mut self,
        symbol: Symbol,
        mut definition: Definition,
        verifier: &mut Verifier,
    ) -> Result<(), DefineError> {
        let name = || self[symbol].name.clone();
        if let Definition::Function(body) = &mut definition {
            verifier.verify(self, body).map_err(|error| DefineError::Invalid { name: name(), error })?;
            body.known = verifier.known();
        } else if let Some(rule) = self.broken_rule(symbol, &definition) {
            return Err(DefineError::Malformed { name: name(), rule });
        }
        self.define_verified(symbol, definition)
    }

    /// Checks a body and makes it that of `function`, whatever that stood for before.
    pub fn replace_body(&mut self, function: Symbol, mut body: Body) -> Result<(), VerifyError> {
        let mut verifier = Verifier::default();
        verifier.verify(self, &body)?;
        body.known = verifier.known();
        self.symbols[function].sig = Some(body.sig());
        self.symbols[function].definition = Definition::Function(body.into());
        Ok(())
    }

    pub(crate) fn define_verified(&mut self, symbol: Symbol, definition: Definition) -> Result<(), DefineError> {
        let data = &mut self.symbols[symbol];
        if data.definition != Definition::External && data.linkage != Linkage::Weak {
            return Err(DefineError::Duplicate(data.name.clone()));
        }
        if let Definition::Function(body) = &definition {
            data.sig = Some(body.sig());
        }
        data.definition = definition;
        Ok(())
    }

    fn broken_rule(&self, symbol: Symbol, definition: &Definition) -> Option<&'static str> {
        const FOREIGN: &str = "it names a symbol of another module";
        match definition {
            Definition::Data(data) => {
                let fits =
                    |address: &DataAddress| address.offset.saturating_add(self.pointer.bytes().into()) <= data.size;
                if data.size > Data::MAX_SIZE {
                    Some("a data object can have at most 2 GiB")
                } else if !data.align.is_power_of_two() {
                    Some("the alignment must be a power of two")
                } else if data.bytes.len() as u64 > data.size || !data.addresses.iter().all(fits) {
                    Some("the initializer is larger than the object")
                } else {
                    data.addresses.iter().any(|address| !self.symbols.is_valid(address.target)).then_some(FOREIGN)
                }
            }
            Definition::Label(other) | Definition::Alias(other) if !self.symbols.is_valid(*other) => Some(FOREIGN),
            Definition::Alias(target) => {
                let next =
                    |&at: &Symbol| if let Definition::Alias(next) = self[at].definition { Some(next) } else { None };
                core::iter::successors(Some(*target), next).any(|at| at == symbol).then_some("an alias leads to itself")
            }
            _ => None,
        }
    }
}

impl Index<Symbol> for Module {
    type Output = SymbolData;

    #[inline]
    fn index(&self, symbol: Symbol) -> &SymbolData {
        &self.symbols[symbol]
    }
}

impl IndexMut<Symbol> for Module {
    fn index_mut(&mut self, symbol: Symbol) -> &mut SymbolData {
        &mut self.symbols[symbol]
    }
}

impl Index<SigRef> for Module {
    type Output = Signature;

    #[inline]
    fn index(&self, sig: SigRef) -> &Signature {
        &self.signatures[sig]
    }
}

/// A function that was built on its own, in a module that holds only it and what it refers to.
#[derive(Clone, Debug)]
pub struct Function {
    /// The module.
    pub module: Module,
    /// The function in it.
    pub symbol: Symbol,
}
