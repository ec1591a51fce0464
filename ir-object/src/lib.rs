#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod initializers;
pub mod loaded;
mod relocations;
mod symbols;
mod unwind;

use ir_core::machine::Artifact;
use ir_core::{EntityVec, Module, Symbol};
use object::write::{Object, StandardSection, SymbolId};
use object::{Architecture, BinaryFormat, Endianness, SectionKind};
use target_lexicon::Triple;

/// Why a module cannot become an object file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ObjectError {
    /// There is no writer for the platform, which the text names.
    #[error("no object file can be written for `{0}`")]
    UnsupportedTarget(String),
    /// A symbol has no place in an object file, or refers to something that has none.
    #[error("`{}` cannot go in an object file: {reason}", name.escape_debug())]
    Symbol {
        /// The symbol's name.
        name: String,
        /// What is in the way.
        reason: String,
    },
    /// The file would exceed a limit of its format.
    #[error("cannot write the object file: {0}")]
    Format(String),
}

/// The object file for `module`, whose `functions` were compiled for `triple`. A local function that nothing
/// refers to may be left out.
pub fn write(module: &Module, triple: &Triple, functions: &[(Symbol, Artifact)]) -> Result<Vec<u8>, ObjectError> {
    let mut writer = Writer::new(module, triple)?;
    let text = writer.object.section_id(StandardSection::Text);
    let offsets: Vec<u64> =
        functions.iter().map(|(symbol, code)| writer.define_function(*symbol, code)).collect::<Result<_, _>>()?;
    let data = writer.define_data()?;
    writer.define_labels_and_aliases()?;

    for ((symbol, artifact), &offset) in functions.iter().zip(&offsets) {
        for relocation in &artifact.relocations {
            writer.relocate_code(*symbol, text, offset, relocation)?;
        }
    }
    for (symbol, section, offset, addresses) in data {
        for address in addresses {
            writer.relocate_pointer(symbol, section, offset + address.offset, address.target, address.addend)?;
        }
    }
    writer.add_initializers()?;
    let placed = offsets.into_iter().zip(functions.iter().map(|(_, artifact)| artifact));
    if writer.object.format() == BinaryFormat::Coff {
        writer.add_function_table(text, placed)?;
    } else if writer.object.format() == BinaryFormat::Elf {
        writer.add_eh_frame(text, placed)?;
        // Without this section the linker would make the stack executable.
        writer.object.add_section(Vec::new(), b".note.GNU-stack".to_vec(), SectionKind::Other);
    }
    writer.object.write().map_err(format_error)
}

fn architecture(triple: &Triple) -> Result<Architecture, ObjectError> {
    use target_lexicon::Architecture as Isa;
    match triple.architecture {
        Isa::X86_64 => Ok(Architecture::X86_64),
        Isa::X86_32(_) => Ok(Architecture::I386),
        Isa::Aarch64(_) => Ok(Architecture::Aarch64),
        _ => Err(ObjectError::UnsupportedTarget(triple.to_string())),
    }
}

fn format_error(error: impl ToString) -> ObjectError {
    ObjectError::Format(error.to_string())
}

/// An object file under construction.
struct Writer<'a> {
    module: &'a Module,
    triple: &'a Triple,
    object: Object<'a>,
    /// The entry in the symbol table of each symbol that has been defined or referred to.
    ids: EntityVec<Symbol, Option<SymbolId>>,
    /// The entries of the runtime's routines that have been referred to, by discriminant.
    routines: [Option<SymbolId>; ir_core::Routine::ALL.len()],
}

impl<'a> Writer<'a> {
    fn new(module: &'a Module, triple: &'a Triple) -> Result<Writer<'a>, ObjectError> {
        use target_lexicon::BinaryFormat as Format;
        let unsupported = || ObjectError::UnsupportedTarget(triple.to_string());
        let architecture = architecture(triple)?;
        let format = match triple.binary_format {
            Format::Elf => BinaryFormat::Elf,
            Format::Coff if architecture == Architecture::X86_64 => BinaryFormat::Coff,
            Format::Macho if architecture != Architecture::I386 => BinaryFormat::MachO,
            _ => return Err(unsupported()),
        };
        let mut object = Object::new(format, architecture, Endianness::Little);
        if format == BinaryFormat::MachO {
            // Apple's linker wants to know the platform. 11.0 is the first macOS for both architectures.
            let mut version = object::write::MachOBuildVersion::default();
            version.platform = object::macho::PLATFORM_MACOS;
            version.minos = object::macho::Version::new(11, 0, 0);
            object.set_macho_build_version(version);
        }
        let mut ids = EntityVec::default();
        ids.reset(module.symbols().len(), None);
        Ok(Writer { module, triple, object, ids, routines: [None; ir_core::Routine::ALL.len()] })
    }

    fn refuse(&self, symbol: Symbol, reason: impl ToString) -> ObjectError {
        ObjectError::Symbol { name: self.module[symbol].name().to_owned(), reason: reason.to_string() }
    }
}
