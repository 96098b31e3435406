//! What the file tells the assembler and the linker about itself.

use eggress_ir::target::Relocation;
use eggress_ir::{Module, Note, NoteKind};

use super::text::{Text, put};

/// The directives that must come first.
pub fn write_preamble(text: &mut Text, module: &Module) {
    let target = module.target;
    put!(text, "\t.attribute\tarch, \"{}\"\n\t.attribute\tstack_align, 16", target.isa);
    // It decides what `la` means in inline assembly.
    put!(text, "\t.option\t{}", if target.relocation == Relocation::Static { "nopic" } else { "pic" });
    // Without a name here, GNU ld records that of the object file, which may be a temporary one.
    if let Some(source) = module.notes.iter().find(|note| note.kind == NoteKind::Source && !note.text.is_empty()) {
        text.raw("\t.file\t").string(&source.text).end();
    }
}

pub fn write_note(text: &mut Text, note: &Note) {
    // GNU as knows LLVM's types of section only as numbers.
    let section = match note.kind {
        NoteKind::Source => return,
        NoteKind::Producer => return text.raw("\t.ident\t").string(&note.text).end(),
        NoteKind::CommandLine => r#".GCC.command.line,"MS",@progbits,1"#,
        NoteKind::Library => r#".deplibs,"MS",@0x6fff4c04,1"#,
        NoteKind::LinkerOption => r#"".linker-options","e",@0x6fff4c01"#,
    };
    put!(text, "\t.section\t{section}");
    text.raw("\t.asciz\t").string(&note.text).end();
}
