//! The C or C++ side of a batch. For case `n` it defines `theirs_n`, which checks its arguments and gives the result,
//! and `they_call_n`, which calls `ours_n`.

use eggress_ir::Float;
use eggress_ir::target::Xlen;

use super::case::{Case, Integer, Leaf, Peer, Record, Scalar, Shape};

pub fn program(cases: &[Case], peer: Peer) -> String {
    let mut text = include_str!("prelude.h").to_owned();
    let mut calls = String::new();
    for (number, case) in cases.iter().enumerate() {
        text += &functions(case, number);
        if case.can_be_compared_with(peer) {
            calls += &format!("    announce({number}, \"calls eggress\");\n    they_call_{number}();\n");
            calls += &format!("    announce({number}, \"is called by eggress\");\n    we_call_{number}();\n");
        }
    }
    format!("{text}\nint main(void) {{\n{calls}}}\n")
}

/// The types and the prototype, as a person would want to read them.
pub fn describe(case: &Case) -> String {
    let declared = Declared::new(case, 0);
    format!("{}{};", declared.typedefs, declared.prototype(case, "f"))
}

/// The names of a case's types.
#[derive(Default)]
struct Declared {
    typedefs: String,
    count: usize,
    number: usize,
    params: Vec<String>,
    result: String,
}

impl Declared {
    fn new(case: &Case, number: usize) -> Self {
        let mut declared = Self { number, ..Self::default() };
        declared.params = case.params.iter().map(|param| declared.name(param)).collect();
        declared.result = case.result.as_ref().map_or("void".into(), |result| declared.name(result));
        declared
    }

    fn prototype(&self, case: &Case, name: &str) -> String {
        let param = |(index, ty): (usize, &String)| {
            if index < case.named_count() { format!("{ty} a{index}") } else { format!("/* {ty} a{index} */") }
        };
        let mut params: Vec<String> = self.params.iter().enumerate().map(param).collect();
        if let Some(named) = case.named {
            let unnamed: String = params.drain(named..).map(|param| format!(" {param}")).collect();
            params.push(format!("...{unnamed}"));
        }
        format!("{} {name}({})", self.result, if params.is_empty() { "void".into() } else { params.join(", ") })
    }

    fn name(&mut self, shape: &Shape) -> String {
        match shape {
            Shape::Scalar(Scalar::Int(integer)) | Shape::BitField(integer, _) => integer_name(*integer),
            Shape::Scalar(Scalar::Float(float)) => float_name(*float).into(),
            Shape::Scalar(Scalar::Pointer) => "void *".into(),
            Shape::Scalar(Scalar::DataMember) => "DataMember".into(),
            Shape::Scalar(Scalar::Method) => "Method".into(),
            Shape::Complex(float) => format!("{} _Complex", float_name(*float)),
            Shape::Array(element, len) => {
                let element = self.name(element);
                self.define(|name| format!("{element} {name}[{len}]"))
            }
            Shape::Record(record) => self.record(record),
        }
    }

    fn record(&mut self, record: &Record) -> String {
        let member = |(index, member): (usize, &Shape)| match member {
            Shape::BitField(_, 0) => format!(" {} : 0;", self.name(member)),
            Shape::BitField(_, width) => format!(" {} m{index} : {width};", self.name(member)),
            _ => format!(" {} m{index};", self.name(member)),
        };
        let members: String = record.members.iter().enumerate().map(member).collect();
        let keyword = if record.union { "union" } else { "struct" };
        let packed = if record.packed { " __attribute__((packed))" } else { "" };
        let aligned = record.align.map_or(String::new(), |align| format!(" __attribute__((aligned({align})))"));
        self.define(|name| {
            let destructor = if record.nontrivial { format!(" ~{name}() {{}}") } else { String::new() };
            format!("{keyword}{packed}{aligned} {name} {{{members}{destructor} }} {name}")
        })
    }

    fn define(&mut self, declaration: impl FnOnce(&str) -> String) -> String {
        let name = format!("T{}_{}", self.number, self.count);
        self.count += 1;
        self.typedefs += &format!("typedef {};\n", declaration(&name));
        name
    }
}

fn integer_name(Integer { bits, signed }: Integer) -> String {
    let base = match bits {
        1 => return "bool".into(),
        8 => "char",
        16 => "short",
        32 => "int",
        64 => "long long",
        _ => "__int128",
    };
    format!("{} {base}", if signed { "signed" } else { "unsigned" })
}

fn float_name(float: Float) -> &'static str {
    match float {
        Float::Half => "_Float16",
        Float::Single => "float",
        Float::Double => "double",
        Float::Quad => "long double",
    }
}

fn functions(case: &Case, number: usize) -> String {
    let (declared, (arguments, result)) = (Declared::new(case, number), case.leaves());
    let (ours, theirs) = (format!("ours_{number}"), format!("theirs_{number}"));
    let each = |leaves: &[Leaf], statement: fn(&Leaf, Xlen) -> String| {
        leaves.iter().map(|leaf| statement(leaf, case.xlen())).collect::<String>()
    };
    let mut text = format!("\n{}SHARED {};\n", declared.typedefs, declared.prototype(case, &ours));
    text += &format!("SHARED void we_call_{number}(void);\nSHARED {} {{\n", declared.prototype(case, &theirs));
    if let Some(named) = case.named {
        text += &format!("    va_list rest;\n    va_start(rest, a{});\n", named - 1);
        for (index, ty) in declared.params.iter().enumerate().skip(named) {
            text += &format!("    {ty} a{index} = va_arg(rest, {ty});\n");
        }
        text += "    va_end(rest);\n";
    }
    text += &each(&arguments, check);
    if case.result.is_some() {
        text += &format!("    {} r;\n{}    return r;\n", declared.result, each(&result, assign));
    }
    text += &format!("}}\nstatic __attribute__((noinline)) void they_call_{number}(void) {{\n");
    let names: Vec<String> = (0..case.params.len()).map(|index| format!("a{index}")).collect();
    text.extend(declared.params.iter().zip(&names).map(|(ty, name)| format!("    {ty} {name};\n")));
    let receiver = if case.result.is_some() { format!("{} r = ", declared.result) } else { String::new() };
    format!(
        "{text}{}    {receiver}{ours}({});\n{}}}\n",
        each(&arguments, assign),
        names.join(", "),
        each(&result, check)
    )
}

fn literal(leaf: &Leaf, xlen: Xlen) -> String {
    match leaf.scalar {
        Scalar::Int(integer @ Integer { bits: ..=64, .. }) => {
            format!("(long long){:#x}ULL", leaf.integer(integer) as u64)
        }
        Scalar::Int(integer) => {
            let value = leaf.integer(integer);
            format!("(__int128)((unsigned __int128){:#x}UL << 64 | {:#x}UL)", (value >> 64) as u64, value as u64)
        }
        Scalar::Float(float) => leaf.decimal() + ["f16", "f", "", "L"][float as usize],
        Scalar::Pointer => format!("(void *){:#x}UL", leaf.address(xlen)),
        Scalar::DataMember => format!("(DataMember){}", leaf.member_pointer().cxx),
        Scalar::Method => format!("(Method){}", leaf.member_pointer().cxx),
    }
}

fn assign(leaf: &Leaf, xlen: Xlen) -> String {
    format!("    {} = {};\n", leaf.place, literal(leaf, xlen))
}

fn check(leaf: &Leaf, xlen: Xlen) -> String {
    let Leaf { site, place, .. } = leaf;
    let expect = |found: String, expected: String| format!("    expect({site}, {found}, {expected});\n");
    let equal = || expect(format!("{place} == {}", literal(leaf, xlen)), "1".into());
    match (leaf.scalar, leaf.member_pointer().meaning) {
        (Scalar::Int(integer), _) if integer.bits <= xlen.bits() => expect(place.clone(), literal(leaf, xlen)),
        (Scalar::Int(_), _) => {
            let widest = integer_name(Integer { bits: 2 * xlen.bits(), signed: true });
            expect(format!("({widest}){place} == {}", literal(leaf, xlen)), "1".into())
        }
        (Scalar::DataMember, Some(value)) => equal() + &expect(format!("object.*{place}"), value.to_string()),
        (Scalar::Method, Some(sum)) => equal() + &expect(format!("(object.*{place})(1000)"), (sum + 1000).to_string()),
        _ => equal(),
    }
}
