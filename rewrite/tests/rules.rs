//! What the reader of rule files accepts and refuses.

use eggress_rewrite::{builtin_rules, parse_rules};
use quickcheck::{Gen, QuickCheck};

#[test]
fn errors_name_their_place_and_cause() {
    for (source, place, cause) in [
        ("r: (plus ?x 0) => ?x", "plus", "not an operation"),
        ("r: (add ?x) => ?x", "(add ?x)", "takes 2 operands"),
        ("r: (add ?x 0) => ?y", "?y", "does not occur on the left"),
        ("r: (fadd (add ?x ?x) ?y) => ?y", "(fadd (add ?x ?x) ?y)", "these types"),
        ("r: (add ?x ?y) => (rv.addi ?x ?y)", "(rv.addi ?x ?y)", "must be a constant"),
        ("r: (add ?x #c) => ?x if small(#c)", "small", "not a function"),
        ("r: (add ?x 0) => (trunc (zext ?x))", "r: (add ?x 0) => (trunc (zext ?x))", "state it"),
        ("r: ?x => ?x", "?x", "must be an operation"),
        ("r: (add ?x 0) ?x", "?x", "expected `=>`"),
        ("r: (add ?x 0) => @x", "@", "no meaning"),
        ("r: (add (load ?m ?p) ?m) => ?p", "(add (load ?m ?p) ?m)", "these types"),
        ("r: (store ?m ?p ?v) => ?m", "r: (store ?m ?p ?v) => ?m", "must be a value"),
        ("r: (abs (phi ?x)) => ?x", "r: (abs (phi ?x)) => ?x", "only inside one phi"),
        ("r: (abs ?x) => (phi ?x)", "r: (abs ?x) => (phi ?x)", "needs one on the left"),
        ("r: (or ?p ?q) => ?p if apart(?p, ?q)", "r: (or ?p ?q) => ?p if apart(?p, ?q)", "exactly one load or store"),
    ] {
        let error = parse_rules(source).unwrap_err();
        assert_eq!(&source[error.span], place, "{source}");
        assert!(error.message.contains(cause), "{source}: {}", error.message);
    }
}

#[test]
fn line_ends_and_a_byte_order_mark_do_not_matter() {
    let rules =
        parse_rules("\u{feff}; Two rules.\r\na: (add ?x 0) => ?x\r\n; An old Mac's line end.\rb: (or ?x 0)\r\n\t=> ?x")
            .unwrap();
    assert_eq!(rules.iter().map(|rule| rule.name()).collect::<Vec<_>>(), ["a", "b"]);
}

#[test]
fn deep_nesting_is_refused() {
    let error = parse_rules(&format!("r: {}", "(abs ".repeat(1_000_000))).unwrap_err();
    assert!(error.message.contains("more than 1000 tokens"), "{}", error.message);
}

#[test]
fn built_in_rules_have_distinct_names() {
    let mut names: Vec<_> = builtin_rules().iter().map(|rule| rule.name()).collect();
    names.sort_unstable();
    assert_eq!(names.windows(2).find(|pair| pair[0] == pair[1]), None);
}

#[test]
fn a_damaged_rule_is_read_or_refused_within_its_text() {
    fn property(rule: usize, from: usize, length: u8, patch: String) -> bool {
        let rules = builtin_rules();
        let mut text = rules[rule % rules.len()].text().to_owned();
        let from = from % text.len();
        text.replace_range(from..text.len().min(from + usize::from(length % 16)), &patch);
        parse_rules(&text).err().is_none_or(|error| text.get(error.span).is_some())
    }
    QuickCheck::new().rng(Gen::from_size_and_seed(3, 1)).tests(5000).quickcheck(property as fn(_, _, _, _) -> _);
}
