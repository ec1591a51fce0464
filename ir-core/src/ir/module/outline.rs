//! What a linker needs of a module once its functions have been compiled.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;

use cranelift_entity::EntityRef;
use serde::{Deserialize, Serialize};

use super::{Data, DefineError, Definition, Initializer, Module, SymbolProperties};
use crate::{Body, Emitter, Node, Op, SigRef, Signature, Symbol, Type, Verifier};

/// A module's symbols, signatures and data, without the bodies of its functions. It can be serialized.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Outline {
    pointer: Type,
    signatures: Vec<Signature>,
    symbols: Vec<OutlinedSymbol>,
    constructors: Vec<Initializer>,
    destructors: Vec<Initializer>,
    libraries: Vec<String>,
    linker_options: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OutlinedSymbol {
    name: String,
    properties: SymbolProperties,
    definition: OutlinedDefinition,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
enum OutlinedDefinition {
    External(Option<SigRef>),
    Function(SigRef),
    Data(Data),
    Label(Symbol),
    Alias(Symbol),
}

impl Module {
    /// The module without the bodies of its functions.
    pub fn outline(&self) -> Outline {
        // Each field is named, so that a new one cannot be forgotten. Those that are left out serve only bodies, or
        // follow from the others.
        let Module {
            pointer,
            symbols,
            signatures,
            constructors,
            destructors,
            libraries,
            linker_options,
            symbols_by_name: _,
            alias_heights: _,
            signature_clash: _,
            interned_signatures: _,
            has_bad_signature: _,
            inline_code: _,
            alias_parents: _,
            named_alias_classes: _,
            selectors: _,
            builder_scratch: _,
        } = self;
        let symbols = symbols.values().map(|symbol| OutlinedSymbol {
            name: symbol.name().into(),
            properties: symbol.properties(),
            definition: match &symbol.definition {
                Definition::External => OutlinedDefinition::External(symbol.sig),
                Definition::Function(body) => OutlinedDefinition::Function(body.sig()),
                Definition::Data(data) => OutlinedDefinition::Data(data.clone()),
                Definition::Label(function) => OutlinedDefinition::Label(*function),
                Definition::Alias(target) => OutlinedDefinition::Alias(*target),
            },
        });
        Outline {
            pointer: *pointer,
            signatures: signatures.values().cloned().collect(),
            symbols: symbols.collect(),
            constructors: constructors.clone(),
            destructors: destructors.clone(),
            libraries: libraries.clone(),
            linker_options: linker_options.clone(),
        }
    }
}

impl Outline {
    /// A module with the same symbols, to link with the artifacts that were compiled from the original. The body of
    /// each function is only `unreachable`.
    pub fn into_module(self) -> Result<Module, DefineError> {
        let Outline { pointer, signatures, symbols, constructors, destructors, libraries, linker_options } = self;
        let mut module = Module { constructors, destructors, libraries, linker_options, ..Module::new(pointer) };
        signatures.iter().for_each(|signature| _ = module.intern(signature));
        module.symbols.reserve(symbols.len());
        let mut definitions = Vec::with_capacity(symbols.len());
        for OutlinedSymbol { name, properties, definition } in symbols {
            let symbol = module.add_symbol(name.into(), properties.linkage);
            module[symbol].set_properties(properties);
            definitions.push(definition);
        }

        let (mut emitter, mut verifier) = (Emitter::default(), Verifier::default());
        for (index, definition) in definitions.into_iter().enumerate() {
            let symbol = Symbol::new(index);
            match definition {
                OutlinedDefinition::External(Some(sig)) | OutlinedDefinition::Function(sig)
                    if !module.signatures.is_valid(sig) =>
                {
                    let name = module[symbol].name().into();
                    return Err(DefineError::Malformed { name, rule: "its signature is missing" });
                }
                OutlinedDefinition::External(sig) => module[symbol].sig = sig,
                OutlinedDefinition::Function(sig) => {
                    let body = stand_in(&mut emitter, sig, &module[sig]);
                    module.define_verified(symbol, Definition::Function(body))?;
                }
                OutlinedDefinition::Data(data) => module.define_with(symbol, Definition::Data(data), &mut verifier)?,
                OutlinedDefinition::Label(of) => module.define_with(symbol, Definition::Label(of), &mut verifier)?,
                OutlinedDefinition::Alias(of) => module.define_with(symbol, Definition::Alias(of), &mut verifier)?,
            }
        }
        Ok(module)
    }
}

/// The smallest valid body that has a signature.
fn stand_in(emitter: &mut Emitter, sig: SigRef, signature: &Signature) -> Box<Body> {
    emitter.begin(sig);
    for (index, param) in (0..).zip(&signature.params) {
        emitter.push(Node::new(Op::Param, param.ty, &[]).with_index(index));
    }
    emitter.terminate(Node::new(Op::Unreachable, Type::Void, &[]), []);
    let mut body = Box::default();
    emitter.finish(&mut body).expect("its one block has ended");
    body
}
