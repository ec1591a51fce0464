//! Modules: functions and data under names, and the tables that their bodies share.

mod data;
mod define;
#[cfg(feature = "serde")]
mod outline;
mod part;
mod sections;
mod symbol;

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::hash::BuildHasher;
use core::ops::{Index, IndexMut};

use cranelift_entity::{EntityRef, PrimaryMap};
use hashbrown::HashTable;
use rustc_hash::FxBuildHasher;

pub use self::data::{Data, DataAddress};
pub use self::define::DefineError;
#[cfg(feature = "serde")]
pub use self::outline::Outline;
pub use self::part::ModulePart;
pub use self::sections::Section;
pub use self::symbol::*;
use super::{AliasClass, Body, CodeRef, InlineCode, SigRef, Signature, Symbol, Type};
use crate::build::SpareScratch;
use crate::verify::check_signature;

/// A function without parameters that runs when the module is loaded or unloaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Initializer {
    /// Constructors run in ascending order of priority, destructors in descending order.
    pub priority: u16,
    /// The function.
    pub function: Symbol,
}

/// Functions and data that refer to one another by [`Symbol`]. Every body in a module has been verified.
#[derive(Clone, Debug)]
pub struct Module {
    pointer: Type,
    symbols: PrimaryMap<Symbol, SymbolData>,
    symbols_by_name: HashTable<Symbol>,
    /// The length of the longest chain of aliases that has led to each symbol.
    alias_heights: BTreeMap<Symbol, usize>,
    signature_clash: Option<Box<DefineError>>,
    signatures: PrimaryMap<SigRef, Signature>,
    interned_signatures: HashTable<SigRef>,
    /// Spares the verifier from checking a signature at each call.
    has_bad_signature: bool,
    inline_code: PrimaryMap<CodeRef, InlineCode>,
    /// The parent of each class. A parent has a lower number than its children.
    alias_parents: Vec<AliasClass>,
    named_alias_classes: BTreeMap<(AliasClass, String), AliasClass>,
    selectors: BTreeMap<Option<Symbol>, i32>,
    pub(crate) builder_scratch: SpareScratch,
    /// The functions that run before any other.
    pub constructors: Vec<Initializer>,
    /// The functions that run when the program ends.
    pub destructors: Vec<Initializer>,
    /// The libraries that an object file of the module asks to be linked with.
    pub libraries: Vec<String>,
    /// The options that an object file of the module hands to the linker.
    pub linker_options: Vec<String>,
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
            alias_heights: BTreeMap::new(),
            signature_clash: None,
            signatures: PrimaryMap::new(),
            interned_signatures: HashTable::new(),
            has_bad_signature: false,
            inline_code: PrimaryMap::new(),
            alias_parents: vec![AliasClass::ANY],
            named_alias_classes: BTreeMap::new(),
            selectors: BTreeMap::new(),
            builder_scratch: SpareScratch::default(),
            constructors: Vec::new(),
            destructors: Vec::new(),
            libraries: Vec::new(),
            linker_options: Vec::new(),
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

    /// `symbol`, and each symbol that it is an alias of in turn.
    pub fn alias_chain(&self, symbol: Symbol) -> impl Iterator<Item = Symbol> {
        let next = |&it: &Symbol| if let Definition::Alias(target) = self[it].definition { Some(target) } else { None };
        core::iter::successors(Some(symbol), next)
    }

    /// What a reference to `symbol` must name: as [`resolve`](Self::resolve), but it stops at a weak alias of a
    /// function or data object, which a linker may replace.
    pub fn binding(&self, symbol: Symbol) -> Symbol {
        let target = self.resolve(symbol);
        let is_object = matches!(self[target].definition, Definition::Function(_) | Definition::Data(_));
        if is_object { self.first_replaceable(symbol) } else { target }
    }

    /// Follows aliases as far as no later definition can change the way.
    fn first_replaceable(&self, symbol: Symbol) -> Symbol {
        self.alias_chain(symbol).find(|&it| self[it].linkage == Linkage::Weak).unwrap_or_else(|| self.resolve(symbol))
    }

    /// The symbol of this name.
    pub fn find(&self, name: &str) -> Option<Symbol> {
        self.symbols_by_name.find(FxBuildHasher.hash_one(name), |&symbol| self[symbol].name() == name).copied()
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

    fn unused_name(&self, name: &str) -> Arc<str> {
        let suffixed = (self.symbols.len()..).map(|suffix| format!("{name}.{suffix}"));
        let mut candidates = core::iter::once(name.into()).chain(suffixed);
        candidates.find(|candidate| self.find(candidate).is_none()).expect("the suffixes never run out").into()
    }

    fn add_symbol(&mut self, name: Arc<str>, linkage: Linkage) -> Symbol {
        let symbol = self.symbols.push(SymbolData::new(name, linkage));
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

    /// As [`add_inline_code`](Self::add_inline_code), unless one of the latest pieces is equal: only nodes that run the
    /// same piece can merge.
    pub(crate) fn intern_inline_code(&mut self, code: InlineCode) -> CodeRef {
        const LATEST: usize = 32;
        let equal =
            self.inline_code.iter().rev().take(LATEST).find(|(_, other)| **other == code).map(|(equal, _)| equal);
        equal.unwrap_or_else(|| self.add_inline_code(code))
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

    /// The classes that [have a name](Self::named_alias_class), each with it.
    pub fn alias_class_names(&self) -> impl Iterator<Item = (AliasClass, &str)> {
        let is_own = |((parent, _), class): &(&(AliasClass, String), &AliasClass)| parent != *class;
        self.named_alias_classes.iter().filter(is_own).map(|((_, name), &class)| (class, &name[..]))
    }

    /// The number by which a handler of the platform's exceptions reports a type; see [`Clause`](crate::Clause). `None`
    /// stands for any type.
    pub fn selector(&mut self, type_info: Option<Symbol>) -> i32 {
        let next = self.selectors.len() as i32 + 1;
        *self.selectors.entry(type_info).or_insert(next)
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

impl core::borrow::Borrow<Module> for Function {
    fn borrow(&self) -> &Module {
        &self.module
    }
}
