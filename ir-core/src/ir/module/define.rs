//! Checks definitions and gives them to symbols.

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;

use super::{Data, DataAddress, Definition, DllStorage, LinkAttributes, Linkage, Module};
use crate::verify::{Rule, Verifier, VerifyError};
use crate::{Body, SigRef, Signature, Symbol};

/// How many aliases may lie between a name and its definition, so that following them takes constant time.
const MAX_ALIAS_CHAIN: usize = 100;

/// Why a module refused a definition.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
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
    /// Callers that rely on the function's earlier signature could not call this definition.
    WrongSignature {
        /// The function's name.
        name: String,
        /// The earlier signature.
        declared: Box<Signature>,
        /// The definition's.
        defined: Box<Signature>,
    },
    /// The symbol belongs to another module.
    Foreign(Symbol),
    /// The [part](Module::part) belongs to another module.
    ForeignPart,
}

impl fmt::Display for DefineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            DefineError::Duplicate(name) => write!(f, "`{name}` is defined twice"),
            DefineError::Malformed { name, rule } => write!(f, "`{name}`: {rule}"),
            DefineError::Invalid { name, error } => write!(f, "in `{name}`: {error}"),
            DefineError::WrongSignature { name, declared, defined } => {
                write!(f, "`{name}` is declared as {declared}, but defined as {defined}")
            }
            DefineError::Foreign(symbol) => write!(f, "{symbol} does not belong to this module"),
            DefineError::ForeignPart => f.write_str("the part does not belong to this module"),
        }
    }
}

impl core::error::Error for DefineError {}

impl Module {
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
        self.check(symbol, &mut definition, verifier)?;
        self.define_verified(symbol, definition)
    }

    /// Checks the definition that one of several files has for a symbol, and takes it as a linker would.
    ///
    /// A strong definition beats a common one, which beats a weak one. The first of two weak ones stays, as does the
    /// first of two in one comdat, and two common ones are merged. Callers may have assumed another signature, as in C.
    pub fn link(
        &mut self,
        symbol: Symbol,
        linkage: Linkage,
        mut attributes: LinkAttributes,
        mut definition: Definition,
        verifier: &mut Verifier,
    ) -> Result<(), DefineError> {
        self.check(symbol, &mut definition, verifier)?;
        let earlier = &mut self.symbols[symbol];
        earlier.attributes.merge(&attributes);
        if !earlier.gives_way_to(linkage, &attributes) {
            return Ok(());
        }
        if let (Definition::Data(old), Definition::Data(new)) = (&earlier.definition, &mut definition)
            && earlier.attributes.is_common
            && attributes.is_common
        {
            (new.size, new.align) = (new.size.max(old.size), new.align.max(old.align));
        }
        attributes.merge(&earlier.attributes);
        attributes.dll_storage.take_if(|storage| *storage == DllStorage::Import);
        self.check_vacant(symbol)?;
        if let Definition::Alias(target) = &mut definition {
            *target = self.first_replaceable(*target);
        }
        self.install(symbol, definition);
        let data = &mut self[symbol];
        data.attributes = attributes;
        if data.linkage != Linkage::Local {
            data.linkage = linkage;
        }
        Ok(())
    }

    /// Checks a body and makes it that of `function`, whatever that stood for before. Its callers must still be
    /// able to call it.
    pub fn replace_body(&mut self, function: Symbol, mut body: Body) -> Result<(), VerifyError> {
        let refuse = |rule| Err(VerifyError::in_function(Rule::Other(rule)));
        if !self.symbols.is_valid(function) {
            return refuse("the symbol belongs to another module");
        }
        let mut verifier = Verifier::default();
        verifier.verify(self, &body)?;
        body.known = verifier.known();
        if self.check_signature(function, body.sig()).is_err() {
            return refuse("the signature is not the one that the function had");
        }
        self.install(function, Definition::Function(body.into()));
        Ok(())
    }

    /// Gives a function its signature, unless it has one. Its definition must then agree.
    ///
    /// # Panics
    ///
    /// If the symbol or the signature belongs to another module.
    #[inline]
    pub fn declare_signature(&mut self, function: Symbol, sig: SigRef) {
        assert!(self.signatures.is_valid(sig), "the signature belongs to another module");
        let function = self.resolve(function);
        if !self[function].is_defined() {
            self[function].sig.get_or_insert(sig);
        }
    }

    /// The first function that has been built with another signature than it was declared with. Each function is valid
    /// by itself, so this is found when the module is compiled, as it is between modules.
    #[inline]
    pub fn signature_clash(&self) -> Option<&DefineError> {
        self.signature_clash.as_deref()
    }

    /// Gives a symbol the body that a builder has made and checked.
    pub(crate) fn define_built(&mut self, function: Symbol, body: Box<Body>) -> Result<(), DefineError> {
        self.check_vacant(function)?;
        self.install_built(function, body);
        Ok(())
    }

    pub(super) fn install_built(&mut self, function: Symbol, body: Box<Body>) {
        if let Err(clash) = self.check_signature(function, body.sig()) {
            self.signature_clash.get_or_insert(clash.into());
        }
        self.install(function, Definition::Function(body));
    }

    pub(crate) fn define_verified(&mut self, symbol: Symbol, definition: Definition) -> Result<(), DefineError> {
        self.check_vacant(symbol)?;
        let sig = match &definition {
            Definition::Function(body) => Some(body.sig()),
            Definition::Alias(target) => self[self.resolve(*target)].sig,
            Definition::Data(_) if self[symbol].sig.is_some() => {
                let name = self[symbol].name().into();
                return Err(DefineError::Malformed { name, rule: "it is declared as a function" });
            }
            _ => None,
        };
        sig.map_or(Ok(()), |sig| self.check_signature(symbol, sig))?;
        self.install(symbol, definition);
        Ok(())
    }

    pub(super) fn check_vacant(&self, symbol: Symbol) -> Result<(), DefineError> {
        let data = &self[symbol];
        let is_taken = data.is_defined() && data.linkage != Linkage::Weak;
        if is_taken { Err(DefineError::Duplicate(data.name().into())) } else { Ok(()) }
    }

    fn check_signature(&self, symbol: Symbol, sig: SigRef) -> Result<(), DefineError> {
        let Some(declared) = self[self.resolve(symbol)].sig.filter(|&declared| declared != sig) else { return Ok(()) };
        let (declared, defined) = (&self[declared], &self[sig]);
        if declared.convention == defined.convention && declared.agrees_on_values(defined) {
            return Ok(());
        }
        let name = self[symbol].name().into();
        Err(DefineError::WrongSignature { name, declared: declared.clone().into(), defined: defined.clone().into() })
    }

    pub(super) fn install(&mut self, symbol: Symbol, definition: Definition) {
        let declared = self[symbol].sig.take();
        match definition {
            Definition::Function(ref body) => self[symbol].sig = Some(body.sig()),
            Definition::External => self[symbol].sig = declared,
            Definition::Alias(mut target) => {
                declared.into_iter().for_each(|sig| self.declare_signature(target, sig));
                for height in self.alias_height(symbol) + 1.. {
                    self.alias_heights.insert(target, height.max(self.alias_height(target)));
                    let Definition::Alias(next) = self[target].definition else { break };
                    target = next;
                }
            }
            Definition::Data(_) | Definition::Label(_) => {}
        }
        self[symbol].definition = definition;
    }

    fn alias_height(&self, symbol: Symbol) -> usize {
        self.alias_heights.get(&symbol).copied().unwrap_or(0)
    }

    fn check(&self, symbol: Symbol, definition: &mut Definition, verifier: &mut Verifier) -> Result<(), DefineError> {
        let data = self.symbols.get(symbol).ok_or(DefineError::Foreign(symbol))?;
        if let Definition::Function(body) = definition {
            verifier.verify(self, body).map_err(|error| DefineError::Invalid { name: data.name().into(), error })?;
            body.known = verifier.known();
        } else if let Some(rule) = self.broken_rule(symbol, definition) {
            return Err(DefineError::Malformed { name: data.name().into(), rule });
        }
        Ok(())
    }

    pub(super) fn check_alias(&self, symbol: Symbol, target: Symbol) -> Result<(), DefineError> {
        self.check(symbol, &mut Definition::Alias(target), &mut Verifier::default())
    }

    fn broken_rule(&self, symbol: Symbol, definition: &Definition) -> Option<&'static str> {
        const FOREIGN: &str = "it names a symbol of another module";
        match *definition {
            Definition::Data(ref data) => {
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
            Definition::Label(other) | Definition::Alias(other) if !self.symbols.is_valid(other) => Some(FOREIGN),
            Definition::Alias(target) if self.alias_chain(target).any(|it| it == symbol) => {
                Some("an alias leads to itself")
            }
            Definition::Alias(target)
                if self.alias_height(symbol) + self.alias_chain(target).count() > MAX_ALIAS_CHAIN =>
            {
                Some("at most 100 aliases can lead one to the next")
            }
            _ => None,
        }
    }
}
