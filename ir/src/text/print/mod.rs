//! Printing: the pieces that modules, typed functions and machine functions share.

mod debug;
mod machine;
mod module;
mod typed;
mod types;

use std::fmt::{self, Display, Write};

use crate::debug::Loc;
use crate::target::{RegSet, Target};
use crate::{AsmInput, AsmOutput, AsmPiece, Clause, Edge, InlineAsm, Landing, Rank, Symbol};

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut text = String::new();
    for (index, item) in items.into_iter().enumerate() {
        let separator = if index == 0 { "" } else { ", " };
        write!(text, "{separator}{item}").expect("a string takes any text");
    }
    text
}

/// `(items)`, or nothing if there are none.
fn arguments<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items = list(items);
    if items.is_empty() { items } else { format!("({items})") }
}

/// ` name(items)`, or nothing if there are none.
fn attribute<T: Display>(name: &str, items: impl IntoIterator<Item = T>) -> String {
    let items = arguments(items);
    if items.is_empty() { items } else { format!(" {name}{items}") }
}

/// ` name`, if it holds.
fn flag(holds: bool, name: impl Display) -> String {
    if holds { format!(" {name}") } else { String::new() }
}

/// `results = name items`, without the parts that are empty.
fn statement(results: &str, name: impl Display, items: &str) -> String {
    let equals = if results.is_empty() { "" } else { " = " };
    format!("{results}{equals}{name}{}", flag(!items.is_empty(), items))
}

fn aliasing(crate::Aliasing { object, class, field, scopes, outside }: crate::Aliasing) -> String {
    let object = match object {
        crate::Object::Unknown => None,
        crate::Object::Argument => Some("argument".into()),
        crate::Object::Global(number) => Some(format!("global {number}")),
        crate::Object::Own(number) => Some(format!("own {number}")),
    };
    let numbers = [("class", class), ("field", field), ("scopes", scopes), ("outside", outside)];
    let stated = numbers.into_iter().filter(|&(_, number)| number != 0);
    stated.fold(attribute("in", object), |text, (name, number)| text + &attribute(name, [number]))
}

fn string(bytes: &[u8]) -> impl Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for &byte in bytes {
            match byte {
                b'"' | b'\\' => write!(f, "\\{}", char::from(byte))?,
                b'\n' => f.write_str("\\n")?,
                b'\t' => f.write_str("\\t")?,
                b' '..=b'~' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02x}")?,
            }
        }
        f.write_char('"')
    })
}

fn symbol(symbol: &Symbol) -> String {
    let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"_.$".contains(byte);
    if !symbol.name.is_empty() && symbol.name.iter().all(plain) {
        format!("@{symbol}")
    } else {
        format!("@{}", string(&symbol.name))
    }
}

fn plus(base: impl Display, offset: i64) -> String {
    if offset == 0 { base.to_string() } else { format!("{base}{offset:+}") }
}

fn loc(loc: Option<Loc>) -> String {
    attribute("loc", loc.map(Loc::index))
}

fn rank(rank: Rank) -> String {
    attribute("rank", (rank != Rank::Plain).then_some(rank))
}

fn labels(labels: &[Symbol]) -> String {
    format!("labels({})", list(labels.iter().map(symbol)))
}

fn clobbers(regs: RegSet, target: Target) -> String {
    let whole_call = (target.caller_saved() - regs).is_empty();
    let rest = if whole_call { regs - target.caller_saved() } else { regs };
    attribute("clobbers", whole_call.then_some("caller_saved").into_iter().chain(rest.iter().map(|reg| reg.name())))
}

/// Each edge, after the cases (a value and an edge number) that lead to it.
fn edges(edges: &[Edge], cases: impl IntoIterator<Item = (u64, u32)>) -> Vec<String> {
    let mut by_edge = vec![Vec::new(); edges.len()];
    for (value, edge) in cases {
        if let Some(values) = by_edge.get_mut(edge as usize) {
            values.push(value as i64);
        }
    }
    let show = |(edge, cases): (&Edge, Vec<i64>)| {
        let weight = attribute("weight", (edge.weight != 0).then_some(edge.weight));
        format!("{} {}{}{weight}", attribute("case", cases), edge.target, arguments(&edge.args)).trim_start().into()
    };
    edges.iter().zip(by_edge).map(show).collect()
}

fn table_cases(table: &[u32]) -> impl Iterator<Item = (u64, u32)> {
    (0..).zip(table.iter().copied())
}

fn landing(landing: &Landing) -> String {
    let clauses = landing.clauses.iter().map(|clause| match clause {
        Clause::Catch(index) => format!("catch({index})"),
        Clause::Filter(indices) => format!("filter({})", list(indices)),
    });
    format!("landing({})", list(clauses.chain(landing.cleanup.then(|| "cleanup".into()))))
}

fn inline_asm(asm: &InlineAsm, target: Target) -> String {
    let piece = |piece: &AsmPiece| match piece {
        AsmPiece::Text(text) => string(text).to_string(),
        AsmPiece::Operand(index) => format!("#{index}"),
        AsmPiece::Label(edge) => format!("label({edge})"),
        AsmPiece::Symbol(name, offset) => plus(symbol(name), *offset),
        AsmPiece::Unique => "unique".into(),
    };
    let output = |output: &AsmOutput| {
        let place = output.fixed.map_or(output.class.name(), |reg| reg.name());
        format!("{}{place}", if output.early { "early " } else { "" })
    };
    let input = |input: &AsmInput| match input {
        AsmInput::Any(class) => class.to_string(),
        AsmInput::Fixed(reg) => reg.to_string(),
        AsmInput::Tied(output) => format!("tied({output})"),
    };
    format!(
        "{{{}{}{}{}}}",
        asm.template.iter().map(piece).collect::<Vec<_>>().join(" "),
        attribute("out", asm.outputs.iter().map(output)),
        attribute("in", asm.inputs.iter().map(input)),
        clobbers(asm.clobbers, target)
    )
}
