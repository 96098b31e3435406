//! The `.eir` parser and printer, and validation as the parser reports it.

use eggress_ir::text::parse;
use eggress_ir::{DiagnosticKind, Module};

const EVERY_FORM: &str = include_str!("every_form.eir");

fn module(text: &str) -> Module {
    parse(text.as_bytes()).unwrap_or_else(|error| panic!("{error}, at `{}` in\n{text}", &text[error.span.clone()]))
}

#[test]
fn printing_then_parsing_gives_the_same_module() {
    let first = module(EVERY_FORM);
    let second = module(&first.to_string());
    assert_eq!(first, second);
    // Symbols compare by name, so only the text shows that their bindings survive.
    assert_eq!(first.to_string(), second.to_string());
}

#[test]
fn line_endings_and_a_byte_order_mark_do_not_matter() {
    assert_eq!(module(&format!("\u{feff}{}", EVERY_FORM.replace('\n', "\r\n"))), module(EVERY_FORM));
    assert_eq!(module(&EVERY_FORM.replace('\n', "\r")), module(EVERY_FORM));
    assert_eq!(module("// Größe\n"), Module::default());
}

#[test]
fn literals_take_the_type_of_their_place() {
    let text = "global @g: struct {i8, f32, f64, f16, i1, i72} = {255, 0.1, 3, -2.0, true, -2}";
    let printed = r#"{-1, 0.1, 3.0, 0xc000, 1, "\fe\ff\ff\ff\ff\ff\ff\ff\ff"}"#;
    assert_eq!(module(text).to_string().split(" = ").last(), Some(&*format!("{printed}\n")));
}

#[test]
fn a_fault_is_named_at_its_place() {
    let typed = |body: &str| format!("func @f(%a: i32, %c: i1) -> i32 {{\n{body}\n}}");
    let machine = |body: &str| format!("machine @f {{\n%a fixed(a0) = receive\n{body}\n}}");
    let cases = [
        (typed("%b = add %a, %c\nreturn %b"), "%b = add %a, %c", "operand 2 has type i1, but must be i32"),
        (typed("return %b"), "%b", "`%b` is not defined"),
        (typed("return 4294967296"), "4294967296", "does not fit in i32"),
        (typed("%a = add %a, 1\nreturn %a"), "%a", "defined twice"),
        (typed("%b = add %a, 1"), "%b = add %a, 1", "without a terminator"),
        (typed("%b = load 0\nreturn %b"), "0", "nothing gives this result a type"),
        (typed("jump ^x\n^x(%b: i32):\nreturn %b"), "jump ^x", "on the edge to ^x, expected 1 argument, found 0"),
        (typed("^top:\njump ^top"), "jump ^top", "no edge may lead to the first block"),
        (typed("switch %a, case(1) ^x, case(1) ^x\n^x: return 0"), "switch %a, case(1) ^x, case(1) ^x", "distinct"),
        (typed("branch %c, ^x, ^y\n^x:\n%b = abs %a\njump ^y\n^y:\nreturn %b"), "return %b", "of %b does not dominate"),
        (typed("%b = call @f(1)\nreturn %b"), "@f(1)", "has 2 parameters"),
        (typed("frobnicate"), "frobnicate", "no instruction"),
        ("func @f(%a: i32) after(callconv) { return }".into(), "@f(%a: i32) after(callconv)", "a register holds"),
        ("func @f() {\nreturn".into(), "{", "never closed"),
        ("global @g: [2 x i8] = {1}".into(), "@g: [2 x i8] = {1}", "expected 2 members, found 1"),
        ("global @g: i8 = \"\\q\"".into(), "\\q", "unknown escape"),
        (machine("%b = addi %a, 2048\nret"), "%b = addi %a, 2048", "signed 12-bit"),
        (machine("%b = fadd.d %a, %a\nret"), "%b = fadd.d %a, %a", "operand 1 must be a use of class float"),
        (machine("branch %a, zero, beq, ^x, ^x\n^x:\nret"), "branch %a, zero, beq, ^x, ^x", "^x is critical"),
        (machine("ret %a"), "ret %a", "need fixed registers"),
    ];
    for (text, place, cause) in cases {
        let error = parse(text.as_bytes()).expect_err(&text);
        assert!(error.message.contains(cause), "{text}\n{error}");
        assert_eq!(&text[error.span], place);
    }
}

#[test]
fn limits_are_refused() {
    let chain = |fields: &str, length: usize| {
        let link =
            |index: usize| format!("type !{} = struct {{{}}}\n", index + 1, fields.replace('#', &format!("!{index}")));
        "type !0 = struct {}\n".to_owned() + &(0..length).map(link).collect::<String>()
    };
    for text in [
        format!("global @g: {}", "[1 x ".repeat(100_000)),
        chain("#", 300),
        chain("#, #", 40),
        "global @g: i99999999 = 0".into(),
        "global @g: [18446744073709551615 x i64] = zero".into(),
        "func @f(%a: [1000000 x i8]) { return }".into(),
    ] {
        assert_eq!(parse(text.as_bytes()).map_err(|error| error.kind), Err(DiagnosticKind::Limit));
    }
}

#[test]
fn dropping_any_word_or_line_gives_an_error_or_a_module_that_round_trips() {
    for separator in [' ', '\n'] {
        let parts: Vec<&str> = EVERY_FORM.split_inclusive(separator).collect();
        for dropped in 0..parts.len() {
            let text = parts[..dropped].concat() + &parts[dropped + 1..].concat();
            match parse(text.as_bytes()) {
                Ok(parsed) => assert_eq!(module(&parsed.to_string()), parsed),
                Err(error) => assert!(error.span.end <= text.len()),
            }
        }
    }
}
