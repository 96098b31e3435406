//! The module's one DWARF unit: its functions, and the calls that were inlined into them.
//!
//! Each subprogram is described once, within its namespaces, and every copy of its code refers to that entry. Linker
//! relaxation moves code, so each place in it is a relocated address and never a distance.

use eggress_ir::Module;
use eggress_ir::debug::{FileId, SourceLanguage, Subprogram, SubprogramId, Unit};

use super::lines::{Boundary, Scope};
use super::text::{Text, number_directive, put};

#[derive(Clone, Copy)]
enum Tag {
    CompileUnit = 0x11,
    InlinedSubroutine = 0x1d,
    Subprogram = 0x2e,
    Namespace = 0x39,
}

#[derive(Clone, Copy)]
enum At {
    Name = 0x03,
    StmtList = 0x10,
    LowPc = 0x11,
    HighPc = 0x12,
    Language = 0x13,
    CompDir = 0x1b,
    Inline = 0x20,
    Producer = 0x25,
    AbstractOrigin = 0x31,
    DeclFile = 0x3a,
    DeclLine = 0x3b,
    External = 0x3f,
    Ranges = 0x55,
    CallColumn = 0x57,
    CallFile = 0x58,
    CallLine = 0x59,
    LinkageName = 0x6e,
    /// What `LinkageName` was before version 4.
    MipsLinkageName = 0x2007,
}

#[derive(Clone, Copy)]
enum Form {
    Addr = 0x01,
    Data4 = 0x06,
    String = 0x08,
    Flag = 0x0c,
    Udata = 0x0f,
    Ref4 = 0x13,
    SecOffset = 0x17,
}

/// `DW_UT_compile`
const FULL_UNIT: u8 = 1;
/// `DW_INL_inlined`
const INLINED: u32 = 1;
/// `DW_RLE_start_end`
const START_END: u8 = 6;

enum Value<'a> {
    Text(&'a [u8]),
    Number(u32),
    Flag(bool),
    /// Zero if there is no label.
    Address(Option<Boundary>),
    /// A label in another section.
    Offset(String),
    Subprogram(SubprogramId),
}

/// The main file is number 0 from version 5 on, and number 1 before.
pub fn file_number(unit: &Unit, file: FileId) -> u32 {
    file.as_u32() + u32::from(unit.version < 5)
}

/// The directives that must come before the first function.
pub fn write_preamble(text: &mut Text, module: &Module, unit: &Unit) {
    if module.functions.iter().all(|function| function.header.attributes.no_unwind_table) {
        put!(text, "\t.cfi_sections\t.debug_frame");
    }
    for (file, path) in &unit.files {
        let number = file_number(unit, file);
        text.format(format_args!("\t.file\t{number} "));
        // File 0 is also what makes the assembler write a line table of version 5.
        if number == 0 {
            text.string(&unit.directory).raw(" ");
        }
        text.string(path).end();
    }
    // Every sequence of a line table starts out in file 1, and GNU's tools complain if there is none.
    if unit.version >= 5 && unit.files.len() == 1 {
        put!(text, "\t.file\t1 \"<built-in>\"");
    }
}

/// `functions` holds the scopes of each function that has any.
pub fn write_unit(text: &mut Text, unit: &Unit, word: u64, functions: &[&[Scope]]) {
    let mut writer =
        Writer { unit, word, info: Text::default(), ranges: Text::default(), lists: 0, shapes: Vec::new() };
    writer.root(functions);
    unit.subprograms.iter().for_each(|(id, subprogram)| writer.subprogram(id, subprogram));
    functions.iter().for_each(|scopes| writer.function(scopes));
    writer.close();
    writer.write_sections(text);
}

struct Writer<'a> {
    unit: &'a Unit,
    /// The size of an address.
    word: u64,
    info: Text,
    ranges: Text,
    /// How many lists `ranges` holds.
    lists: usize,
    /// The abbreviations so far: a tag, whether children follow, and pairs of an attribute and its form.
    shapes: Vec<Vec<u32>>,
}

impl Writer<'_> {
    fn root(&mut self, functions: &[&[Scope]]) {
        let Unit { producer, directory, files, language, .. } = self.unit;
        let language = match language {
            SourceLanguage::C => 0x0c,
            SourceLanguage::Cxx => 0x04,
            SourceLanguage::Rust => 0x1c,
        };
        let code: Vec<_> = functions.iter().flat_map(|scopes| scopes[0].ranges.iter().copied()).collect();
        let attributes = [
            (At::Producer, Value::Text(producer)),
            (At::Language, Value::Number(language)),
            (At::Name, Value::Text(files.values().next().expect("a unit has a main file"))),
            (At::CompDir, Value::Text(directory)),
            (At::StmtList, Value::Offset(".Ldebug_line".into())),
            // The base of every list of ranges.
            (At::LowPc, Value::Address(None)),
            (At::Ranges, self.range_list(&code)),
        ];
        self.entry(Tag::CompileUnit, true, &attributes);
    }

    fn subprogram(&mut self, id: SubprogramId, subprogram: &Subprogram) {
        let Subprogram { scopes, name, linkage_name, file, line, external } = subprogram;
        for scope in scopes {
            let name = (!scope.is_empty()).then_some((At::Name, Value::Text(scope)));
            self.entry(Tag::Namespace, true, name.as_slice());
        }
        let mut attributes = vec![
            (At::Name, Value::Text(name)),
            (At::DeclFile, Value::Number(file_number(self.unit, *file))),
            (At::DeclLine, Value::Number(*line)),
            (At::External, Value::Flag(*external)),
            (At::Inline, Value::Number(INLINED)),
        ];
        let linkage = if self.unit.version >= 4 { At::LinkageName } else { At::MipsLinkageName };
        attributes.extend(linkage_name.as_deref().map(|name| (linkage, Value::Text(name))));
        put!(self.info, ".Ldebug_{id}:");
        self.entry(Tag::Subprogram, false, &attributes);
        scopes.iter().for_each(|_| self.close());
    }

    fn function(&mut self, scopes: &[Scope]) {
        // `None` ends a list of children.
        let mut pending = vec![Some(0)];
        while let Some(next) = pending.pop() {
            let Some(scope) = next.map(|index: usize| &scopes[index]) else {
                self.close();
                continue;
            };
            self.scope(scope);
            if !scope.children.is_empty() {
                pending.push(None);
                pending.extend(scope.children.iter().rev().copied().map(Some));
            }
        }
    }

    fn scope(&mut self, Scope { subprogram, call, ranges, children, .. }: &Scope) {
        let mut attributes = vec![(At::AbstractOrigin, Value::Subprogram(*subprogram))];
        match ranges[..] {
            [(start, end)] => {
                attributes.extend([(At::LowPc, Value::Address(Some(start))), (At::HighPc, Value::Address(Some(end)))])
            }
            _ => attributes.push((At::Ranges, self.range_list(ranges))),
        }
        if let Some(call) = call {
            let place = [
                (At::CallFile, file_number(self.unit, call.file)),
                (At::CallLine, call.line),
                (At::CallColumn, call.column),
            ];
            attributes.extend(place.map(|(at, number)| (at, Value::Number(number))));
        }
        self.entry(
            if call.is_some() { Tag::InlinedSubroutine } else { Tag::Subprogram },
            !children.is_empty(),
            &attributes,
        );
    }

    fn range_list(&mut self, ranges: &[(Boundary, Boundary)]) -> Value<'static> {
        let (label, address) = (format!(".Ldebug_ranges{}", self.lists), number_directive(self.word));
        self.lists += 1;
        put!(self.ranges, "{label}:");
        for (start, end) in ranges {
            if self.unit.version >= 5 {
                put!(self.ranges, "\t.byte\t{START_END}");
            }
            put!(self.ranges, "{address}{start}, {end}");
        }
        self.ranges.zeros(if self.unit.version >= 5 { 1 } else { 2 * self.word });
        Value::Offset(label)
    }

    fn entry(&mut self, tag: Tag, has_children: bool, attributes: &[(At, Value)]) {
        let mut shape = vec![tag as u32, has_children.into()];
        shape.extend(attributes.iter().flat_map(|(at, value)| [*at as u32, self.form(value) as u32]));
        let index = self.shapes.iter().position(|known| *known == shape).unwrap_or(self.shapes.len());
        if index == self.shapes.len() {
            self.shapes.push(shape);
        }
        let info = &mut self.info;
        put!(info, "\t.uleb128\t{}", index + 1);
        for (_, value) in attributes {
            match value {
                Value::Text(text) => info.raw("\t.asciz\t").string(text).end(),
                Value::Number(number) => put!(info, "\t.uleb128\t{number}"),
                Value::Flag(holds) => put!(info, "\t.byte\t{}", u8::from(*holds)),
                Value::Address(Some(label)) => put!(info, "{}{label}", number_directive(self.word)),
                Value::Address(None) => info.zeros(self.word),
                Value::Offset(label) => put!(info, "\t.word\t{label}"),
                Value::Subprogram(id) => put!(info, "\t.word\t.Ldebug_{id}-.Ldebug_info"),
            }
        }
    }

    fn form(&self, value: &Value) -> Form {
        match value {
            Value::Text(_) => Form::String,
            Value::Number(_) => Form::Udata,
            Value::Flag(_) => Form::Flag,
            Value::Address(_) => Form::Addr,
            Value::Offset(_) if self.unit.version >= 4 => Form::SecOffset,
            Value::Offset(_) => Form::Data4,
            Value::Subprogram(_) => Form::Ref4,
        }
    }

    /// Ends a list of children.
    fn close(&mut self) {
        put!(self.info, "\t.byte\t0");
    }

    fn write_sections(self, text: &mut Text) {
        let Self { unit: &Unit { version, .. }, word, .. } = self;
        open(text, "abbrev");
        for (index, shape) in self.shapes.iter().enumerate() {
            put!(text, "\t.uleb128\t{}", index + 1);
            shape.iter().chain(&[0, 0]).for_each(|number| put!(text, "\t.uleb128\t{number}"));
        }
        put!(text, "\t.byte\t0");

        open(text, "info");
        with_length(text, "info", |text| {
            put!(text, "\t.half\t{version}");
            if version >= 5 {
                put!(text, "\t.byte\t{FULL_UNIT}, {word}\n\t.word\t.Ldebug_abbrev");
            } else {
                put!(text, "\t.word\t.Ldebug_abbrev\n\t.byte\t{word}");
            }
            text.raw(&self.info.0);
        });

        if version >= 5 {
            open(text, "rnglists");
            with_length(text, "rnglists", |text| {
                // No segments, and no table of offsets.
                put!(text, "\t.half\t{version}\n\t.byte\t{word}, 0\n\t.word\t0");
                text.raw(&self.ranges.0);
            });
        } else {
            open(text, "ranges");
            text.raw(&self.ranges.0);
        }
        // The assembler fills this one.
        open(text, "line");
    }
}

fn open(text: &mut Text, name: &str) {
    put!(text, "\t.section\t.debug_{name},\"\",@progbits\n.Ldebug_{name}:");
}

fn with_length(text: &mut Text, name: &str, write: impl FnOnce(&mut Text)) {
    put!(text, "\t.word\t.Ldebug_{name}_end-.Ldebug_{name}_start\n.Ldebug_{name}_start:");
    write(text);
    put!(text, ".Ldebug_{name}_end:");
}
