//! Reads the input files into one module.

use std::ffi::OsStr;
use std::io::Read;
use std::path::Path;

use ir_core::{Module, Type};
use ir_text::ReadOptions;

use crate::arguments::Arguments;
use crate::failure::Failure;

pub struct Source {
    pub name: String,
    pub text: Vec<u8>,
    pub is_llvm: bool,
}

impl Source {
    fn open(path: &Path, is_llvm: bool) -> Result<Source, Failure> {
        let name = path.display().to_string();
        let translator = match path.extension().and_then(OsStr::to_str) {
            Some("c") => Some("clang -O1 -S -emit-llvm"),
            Some("rs") => Some("rustc -O -C panic=abort --crate-type=lib --emit=llvm-ir"),
            Some("bc") => Some("llvm-dis"),
            _ => None,
        };
        if let Some(translator) = translator.filter(|_| !is_llvm) {
            return Err(Failure::input(format!("{name} must first become LLVM text: run `{translator} {name}`")));
        }
        let text = if path == "-" {
            let mut text = Vec::new();
            std::io::stdin().read_to_end(&mut text).map(|_| text)
        } else {
            std::fs::read(path)
        };
        let text = text.map_err(|error| Failure::usage(format!("cannot read {name}: {error}")))?;
        Ok(Source { name, text, is_llvm })
    }
}

pub fn open(arguments: &Arguments) -> Result<Vec<Source>, Failure> {
    if arguments.files.is_empty() && arguments.llvm_asm.is_empty() {
        return Err(Failure::usage("no input file. It goes before --run or --save, which take the words after them"));
    }
    let is_llvm = |path: &Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("ll"));
    let by_extension = arguments.files.iter().map(|path| Source::open(path, is_llvm(path)));
    by_extension.chain(arguments.llvm_asm.iter().map(|path| Source::open(path, true))).collect()
}

/// The target that the first LLVM file names.
pub fn triple(sources: &[Source]) -> Option<&str> {
    sources.iter().filter(|source| source.is_llvm).find_map(|source| ir_llvm::triple(&source.text))
}

pub fn read(sources: &[Source], pointer: Type, arguments: &Arguments) -> Result<Module, Failure> {
    let usual_name = if arguments.run || arguments.interpret { "main" } else { "test" };
    let options = ReadOptions {
        body_name: arguments.body_name.as_deref().unwrap_or(usual_name),
        line_locations: arguments.assembly || arguments.explain.is_some() || arguments.debugger || arguments.profiler,
    };
    let mut module = Module::new(pointer);
    // LLVM files share alias classes by name. A `.ir` file that comes later gives up its own, which have none.
    let (llvm, others): (Vec<&Source>, Vec<&Source>) = sources.iter().partition(|source| source.is_llvm);
    for Source { name, text, is_llvm } in llvm.into_iter().chain(others) {
        if *is_llvm {
            ir_llvm::read(&mut module, name, text)?;
        } else {
            ir_text::read(&mut module, name, text, &options)?;
        }
    }
    Ok(module)
}
