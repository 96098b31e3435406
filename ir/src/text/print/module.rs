//! Printing modules: symbols, data and function headers.

use std::fmt::{self, Display};

use super::types::{Types, number};
use super::{attribute, debug, flag, list, machine, plus, string, symbol, typed};
use crate::target::Target;
use crate::{
    Alias, Attributes, Body, Constant, Constructor, Function, Global, Guard, Header, Linkage, Module, Placement,
    Protector, Symbol, Type, Visibility,
};

impl Display for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let types = Types::naming();
        let mut paragraphs: Vec<String> = vec![
            self.notes.iter().map(|note| format!("note {} {}\n", note.kind, string(&note.text))).collect(),
            self.asm.split_inclusive(|&byte| byte == b'\n').map(|line| format!("asm {}\n", string(line))).collect(),
            self.declarations.iter().map(|name| format!("declare{}\n", binding(name))).collect(),
            self.globals.iter().map(|item| global(item, &types)).collect(),
            self.aliases.iter().map(alias).collect(),
            self.constructors.iter().map(constructor).collect(),
            self.debug.iter().map(debug::unit).collect(),
        ];
        paragraphs.extend(self.functions.iter().map(|item| function(item, self.target, &types)));
        paragraphs.splice(..0, [target(self.target), types.into_definitions()]);
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        f.write_str(&paragraphs.join("\n"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&function(self, self.body.target(), &Types::default()))
    }
}

fn target(Target { isa, abi, system, relocation, code_model, small_data, .. }: Target) -> String {
    let small_data = attribute("small_data", (small_data > 0).then_some(small_data));
    format!("target {isa} {abi} {system} {relocation} {code_model}{small_data}\n")
}

fn binding(name: &Symbol) -> String {
    let implied = matches!(name.linkage, Linkage::Internal | Linkage::Private);
    format!(
        "{}{}{}{}{}{} {}",
        flag(name.linkage != Linkage::External, name.linkage),
        flag(name.visibility != Visibility::Default, name.visibility),
        flag(name.dso_local && !implied, "dso_local"),
        flag(name.local_alias, "local_alias"),
        attribute("tls", name.tls),
        name.forbidden.as_ref().map_or(String::new(), |it| attribute(it.severity.name(), [string(&it.message)])),
        symbol(name)
    )
}

fn placement(placement: &Placement) -> String {
    attribute("align", placement.align)
        + &attribute("section", placement.section.as_deref().map(string))
        + &attribute("comdat", placement.comdat.as_deref().map(string))
        + &flag(placement.keep_duplicates, "keep_duplicates")
        + &flag(placement.retain, "retain")
        + &flag(placement.exclude, "exclude")
        + &attribute("associated", placement.associated.as_ref().map(symbol))
}

fn global(global: &Global, types: &Types) -> String {
    format!(
        "global{}: {}{}{}{} = {}\n",
        binding(&global.symbol),
        types.show(&global.ty),
        flag(global.constant, "constant"),
        flag(global.mergeable, "mergeable"),
        placement(&global.placement),
        initialiser(&global.init, Some(&global.ty))
    )
}

fn initialiser(constant: &Constant, ty: Option<&Type>) -> String {
    match constant {
        Constant::Zero => "zero".into(),
        Constant::Bits(bits) => number(*bits, ty),
        Constant::Bytes(bytes) => string(bytes).to_string(),
        Constant::Aggregate(members) => {
            let member = |(index, member)| {
                let ty = ty.and_then(|ty| ty.member(index)).map(|(ty, _)| ty);
                initialiser(member, ty.as_ref())
            };
            format!("{{{}}}", list((0..).zip(members).map(member)))
        }
        Constant::Address { symbol: name, offset } => plus(symbol(name), *offset),
        Constant::Difference { symbol: name, base, offset } => {
            plus(format_args!("{}-{}", symbol(name), symbol(base)), *offset)
        }
    }
}

fn alias(alias: &Alias) -> String {
    let keyword = if alias.indirect { "ifunc" } else { "alias" };
    let target = plus(symbol(&alias.target), alias.offset);
    format!("{keyword}{}{} = {target}\n", binding(&alias.symbol), attribute("size", alias.size))
}

fn constructor(constructor: &Constructor) -> String {
    format!(
        "{} {} priority({}){}\n",
        if constructor.destructor { "destructor" } else { "constructor" },
        symbol(&constructor.function),
        constructor.priority,
        attribute("comdat", constructor.comdat.as_deref().map(string))
    )
}

fn function(Function { header, body }: &Function, module: Target, types: &Types) -> String {
    let Target { isa, fast_unaligned, tune, .. } = body.target();
    let target = attribute("isa", (isa != module.isa).then_some(isa))
        + &flag(fast_unaligned, "fast_unaligned")
        + &attribute("tune", (tune != Default::default()).then(|| string(tune.core().names[0].as_bytes())));
    let (name, attributes) = (binding(&header.symbol), target + &header_attributes(header));
    match body {
        Body::Typed(function) => {
            let printer = typed::Printer::new(function, types);
            format!("func{name}{}{attributes} {}", printer.signature(), printer.body())
        }
        Body::Machine(function) => format!("machine{name}{attributes} {}", machine::body(function, header.passes)),
    }
}

fn header_attributes(header: &Header) -> String {
    let mut text = placement(&header.placement) + &code_attributes(&header.attributes);
    text += &attribute("labels", header.labels.iter().map(symbol));
    if let Some(unwinding) = &header.unwinding {
        text += &attribute("personality", [symbol(&unwinding.personality)]);
        text += &attribute("catches", unwinding.types.iter().map(|ty| ty.as_ref().map_or("null".into(), symbol)));
    }
    text + &attribute("after", header.passes.iter()) + &debug::locations(&header.locations)
}

fn code_attributes(attributes: &Attributes) -> String {
    let protector = |Protector { always, guard }: &Protector| {
        let guard = match guard {
            Guard::Global(name) => symbol(name),
            Guard::Thread(offset) => format!("thread({offset})"),
        };
        if *always { format!("always {guard}") } else { guard }
    };
    flag(attributes.naked, "naked")
        + &flag(attributes.no_jump_tables, "no_jump_tables")
        + &flag(attributes.no_implicit_float, "no_implicit_float")
        + &flag(attributes.no_unwind_table, "no_unwind_table")
        + &flag(attributes.no_relax, "no_relax")
        + &flag(attributes.vector_cc, "vector_cc")
        + &attribute("frame_pointer", attributes.frame_pointer)
        + &attribute("probe", attributes.probe_interval)
        + &attribute("protector", attributes.protector.as_ref().map(protector))
        + &attribute("frame_limit", attributes.frame_limit)
        + &attribute("entry_count", attributes.entry_count)
        + &attribute("prefix", (!attributes.prefix.is_empty()).then(|| string(&attributes.prefix)))
}
