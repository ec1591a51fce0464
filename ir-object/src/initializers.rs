//! The tables of constructors and destructors.

use ir_core::Initializer;
use object::write::SectionId;
use object::{BinaryFormat, SectionFlags, SectionKind, elf, macho};
use target_lexicon::Environment;

use crate::{ObjectError, Writer};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Table {
    Constructors,
    Destructors,
}

impl Writer<'_> {
    /// ELF orders initializers across files, by a section for each priority. The other formats keep the order only
    /// within this file.
    pub(crate) fn add_initializers(&mut self) -> Result<(), ObjectError> {
        let (module, format) = (self.module, self.object.format());
        let pointer_bytes = module.pointer().bytes() as usize;
        for (table, initializers) in
            [(Table::Constructors, &module.constructors), (Table::Destructors, &module.destructors)]
        {
            let mut initializers = initializers.clone();
            initializers.sort_by_key(|initializer| initializer.priority);
            // Only Windows runs its destructors from first to last.
            if table == Table::Destructors && format == BinaryFormat::Coff {
                initializers.reverse();
            }
            for group in initializers.chunk_by(|a, b| format != BinaryFormat::Elf || a.priority == b.priority) {
                let section = self.table_section(table, group[0].priority);
                for &Initializer { function, .. } in group {
                    let offset =
                        self.object.append_section_data(section, &[0; 8][..pointer_bytes], pointer_bytes as u64);
                    self.relocate_pointer(function, section, offset, function, 0)?;
                }
            }
        }
        Ok(())
    }

    fn table_section(&mut self, table: Table, priority: u16) -> SectionId {
        let elf = |name: &str, sh_type| {
            let name = if priority == u16::MAX { name.to_owned() } else { format!("{name}.{priority:05}") };
            ("", name, SectionFlags::Elf { sh_type, sh_flags: elf::SHF_ALLOC | elf::SHF_WRITE })
        };
        let macho = |name: &str, kind: macho::SectionType| {
            ("__DATA", name.to_owned(), SectionFlags::MachO { flags: kind.into(), reserved2: 0 })
        };
        let coff = |name: &str| ("", name.to_owned(), SectionFlags::None);
        let (segment, name, flags) = match (self.object.format(), table) {
            (BinaryFormat::Elf, Table::Constructors) => elf(".init_array", elf::SHT_INIT_ARRAY),
            (BinaryFormat::Elf, Table::Destructors) => elf(".fini_array", elf::SHT_FINI_ARRAY),
            (BinaryFormat::MachO, Table::Constructors) => macho("__mod_init_func", macho::S_MOD_INIT_FUNC_POINTERS),
            (BinaryFormat::MachO, Table::Destructors) => macho("__mod_term_func", macho::S_MOD_TERM_FUNC_POINTERS),
            (_, Table::Constructors) => coff(".CRT$XCU"),
            (_, Table::Destructors) if self.triple.environment == Environment::Gnu => coff(".dtors"),
            (_, Table::Destructors) => coff(".CRT$XTX"),
        };
        let section = self.object.add_section(segment.into(), name.into(), SectionKind::ReadOnlyData);
        self.object.section_mut(section).flags = flags;
        section
    }
}
