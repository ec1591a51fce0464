//! What a module knows of each of its symbols.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;

use super::Data;
use crate::{Body, SigRef, Symbol};

/// Who can see a symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Linkage {
    /// Only this module.
    Local,
    /// Everyone. Without a definition here, it must be found elsewhere.
    #[default]
    Global,
    /// As `Global`, but a definition gives way to another, and a symbol that is found nowhere has the address 0.
    Weak,
}

/// Whether calls of a function are inlined.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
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

named_enum! {
    /// Which programs and shared libraries can see a symbol that is not local. The stricter ones compare greater.
    #[derive(Default)]
    Visibility {
        /// All of them.
        #[default]
        Default "default",
        /// All of them, but none can replace the definition.
        Protected "protected",
        /// Only the one that it is linked into.
        Hidden "hidden",
    }
}

named_enum! {
    /// How a symbol crosses the border of a Windows DLL.
    DllStorage {
        /// Another DLL defines it.
        Import "dllimport",
        /// The DLL offers it to others.
        Export "dllexport",
    }
}

named_enum! {
    /// Who must keep a definition that nothing refers to.
    Retention {
        /// The compiler.
        Used "used",
        /// The compiler and the linker.
        Retained "retained",
    }
}

named_enum! {
    /// Which of several comdats of one name a linker keeps.
    ComdatSelection {
        /// Any one.
        Any "any",
        /// Any one, and all must hold the same bytes.
        ExactMatch "exactmatch",
        /// The largest.
        Largest "largest",
        /// All of them.
        NoDeduplicate "nodeduplicate",
        /// Any one, and all must have the same size.
        SameSize "samesize",
    }
}

/// A group of definitions that several object files may hold, and that a linker keeps or drops as a whole.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Comdat {
    /// The group's name, usually that of one of its members.
    pub name: String,
    /// Which copy is kept.
    pub selection: ComdatSelection,
}

/// What a symbol asks of the linker, besides its [`Linkage`]. The default asks nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LinkAttributes {
    /// Which programs and shared libraries can see it.
    pub visibility: Visibility,
    /// How it crosses the border of a DLL.
    pub dll_storage: Option<DllStorage>,
    /// Who must keep it even if nothing refers to it.
    pub retention: Option<Retention>,
    /// Whether it is weak, zeroed data of which the linker keeps the largest definition.
    pub is_common: bool,
    /// The alignment of a function's code in bytes, a power of two. Data has [its own](Data::align).
    pub function_align: Option<u32>,
    /// The section that holds it, as the object format names sections.
    pub section: Option<Box<str>>,
    /// The group that it is kept or dropped with. The constructor entries of a function go with it.
    pub comdat: Option<Box<Comdat>>,
}

impl LinkAttributes {
    /// Takes over what any file that names the symbol can ask for: visibility, DLL storage and retention.
    pub fn merge(&mut self, other: &LinkAttributes) {
        self.visibility = self.visibility.max(other.visibility);
        self.dll_storage = self.dll_storage.max(other.dll_storage);
        self.retention = self.retention.max(other.retention);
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

/// The public fields of a [`SymbolData`], for code that must copy or write all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SymbolProperties {
    /// See [`SymbolData::linkage`].
    pub linkage: Linkage,
    /// See [`SymbolData::inlining`].
    pub inlining: Inlining,
    /// See [`SymbolData::is_thread_local`].
    pub is_thread_local: bool,
    /// See [`SymbolData::attributes`].
    pub attributes: LinkAttributes,
}

impl SymbolData {
    /// All but its name, its signature and its definition.
    pub fn properties(&self) -> SymbolProperties {
        let SymbolData { name: _, definition: _, sig: _, linkage, inlining, is_thread_local, ref attributes } = *self;
        SymbolProperties { linkage, inlining, is_thread_local, attributes: attributes.clone() }
    }

    /// Replaces its [`properties`](Self::properties).
    pub fn set_properties(&mut self, properties: SymbolProperties) {
        SymbolProperties {
            linkage: self.linkage,
            inlining: self.inlining,
            is_thread_local: self.is_thread_local,
            attributes: self.attributes,
        } = properties;
    }
}

/// All that a module knows of a symbol.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SymbolData {
    pub(super) name: Arc<str>,
    pub(super) definition: Definition,
    pub(super) sig: Option<SigRef>,
    /// Who can see it.
    pub linkage: Linkage,
    /// Whether calls of it are inlined.
    pub inlining: Inlining,
    /// Whether it is data of which each thread has its own copy.
    pub is_thread_local: bool,
    /// Its section, its visibility and the like.
    pub attributes: LinkAttributes,
}

impl SymbolData {
    pub(super) fn new(name: Arc<str>, linkage: Linkage) -> SymbolData {
        let (inlining, attributes) = Default::default();
        SymbolData {
            name,
            definition: Definition::External,
            sig: None,
            linkage,
            inlining,
            is_thread_local: false,
            attributes,
        }
    }

    /// The name, which no other symbol of the module has. A first byte of 1 keeps an object format from adding its
    /// prefix.
    #[inline]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The [name](Self::name), for whoever outlives the module.
    #[inline]
    pub fn shared_name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    /// What the symbol stands for.
    #[inline]
    pub fn definition(&self) -> &Definition {
        &self.definition
    }

    /// Whether the module has a definition for it.
    #[inline]
    pub fn is_defined(&self) -> bool {
        !matches!(self.definition, Definition::External)
    }

    /// Whether a linker goes on to another file's definition, rather than keep the one that is here.
    pub fn gives_way_to(&self, linkage: Linkage, attributes: &LinkAttributes) -> bool {
        let is_copy = |comdat: &Comdat| {
            comdat.selection != ComdatSelection::NoDeduplicate && self.attributes.comdat.as_deref() == Some(comdat)
        };
        match linkage {
            _ if !self.is_defined() => true,
            Linkage::Weak => attributes.is_common && self.linkage == Linkage::Weak,
            _ => !attributes.comdat.as_deref().is_some_and(is_copy),
        }
    }

    /// The signature of its body, or else the one that it was [declared](crate::Module::declare_signature) with. An
    /// alias has none of its own.
    #[inline]
    pub fn sig(&self) -> Option<SigRef> {
        self.sig
    }
}
