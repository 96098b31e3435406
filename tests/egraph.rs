//! Rules on memory, arguments and instructions, their joint saturation, the extractors, and the views of the graph.

mod common;

use std::sync::Arc;

use common::{Folder, failure, link_and_run, stdout};
use eggress::check::{equivalence, search};
use eggress::ir::target::Target;
use eggress::ir::{Pass, text};
use eggress::rewrite::parse_rules;
use eggress::rewrite::parts::{Extracted, Extractor, IlpExtractor, Problem};
use eggress::verify::{Case, TypedProgram};
use eggress::{Options, compile, run_pass, run_passes};
use serde_json::Value;

/// What a command that succeeds writes to standard error.
fn notes(folder: &Folder, arguments: &str) -> String {
    let output = folder.eggress(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

fn count(text: &str, word: &str) -> usize {
    text.split_whitespace().filter(|found| *found == word).count()
}

const SLOT: &str = "
func @f(%x: i64) -> i64 {
  $cell = slot i64
  store $cell, %x
  %y: i64 = load $cell
  return %y
}";

#[test]
fn promotion_is_the_work_of_its_rules() {
    let folder = Folder::with(&[("a.eir", SLOT), ("mine.rules", "mine: (load (store ?m ?p ?v:i64) ?p) => ?v")]);
    let loads = |flags: &str| {
        count(&stdout(&mut folder.eggress(&format!("opt a.eir --passes promote,optimize {flags}"))), "load")
    };
    assert_eq!(loads(""), 0);
    assert_eq!(loads("--disable-rule load-store"), 1);
    assert_eq!(loads("--disable-rule load-store --rules mine.rules"), 0);
    assert!(
        stdout(&mut folder.eggress("run a.eir --entry f 7 --disable-rule load-store"))
            .split_whitespace()
            .any(|word| word == "7")
    );
    assert!(
        failure(&mut folder.eggress("compile a.eir --disable-rule nothing")).1.contains("no built-in rule `nothing`")
    );
}

#[test]
fn a_rule_on_memory_fires_on_c() {
    let source = r#"
        #include <stdio.h>
        int low(unsigned *word, unsigned value) { *word = value; return *(unsigned char *)word; }
        int main(void) { unsigned word; printf("%x\n", low(&word, 0x1234)); }"#;
    let rule = "low-byte: (load:i8 (store ?m ?p ?v:i32) ?p) => (trunc ?v)";
    let folder = Folder::with(&[("a.c", source), ("mine.rules", rule)]);
    assert!(stdout(&mut folder.eggress("compile a.c -- -O0")).contains("\tlbu\t"));
    assert!(notes(&folder, "compile a.c --rules mine.rules --stats -o a.s -- -O0").contains("low-byte 1"));
    assert!(!folder.read("a.s").contains("\tlbu\t"));
    assert_eq!(link_and_run(Target::default(), &[folder.at("a.s")], &folder.at("a")), "34\n");
}

/// The index is 0, but only to who forwards the first load and then applies the user's rule. Only then can the second
/// load be forwarded, and the slot go.
const CHAIN: &str = "
func @f(%x: i64, %y: i64, %p: ptr) -> i64 {
  $pair = slot [2 x i64]
  %either = or %x, %y
  store %p, %either
  %again: i64 = load %p
  %both = and %x, %y
  %sum = add %again, %both
  %plain = add %x, %y
  %index = sub %sum, %plain
  %address = add $pair, %index
  store %address, %x
  %result: i64 = load $pair
  return %result
}";

#[test]
fn joint_saturation_finds_what_separate_passes_miss() {
    let mut joint = Options::default();
    joint.rewrite.rules = parse_rules("or-plus-and: (add (or ?a ?b) (and ?a ?b)) => (add ?a ?b)").unwrap();
    joint.rewrite.iterations = Some(4);
    let (mut memory_alone, mut rule_alone) = (joint.clone(), joint.clone());
    memory_alone.rewrite.rules.clear();
    rule_alone.rewrite.disabled = vec!["load-store".into()];
    let loads_after = |steps: &[&Options]| {
        let mut module = text::parse(CHAIN.as_bytes()).unwrap();
        for options in steps {
            module.functions[0].header.passes = Default::default();
            run_passes(&mut module, &[Pass::Promote, Pass::Optimize], options).unwrap();
        }
        (count(&module.to_string(), "load"), count(&module.to_string(), "slot"))
    };
    assert_eq!(loads_after(&[&joint]), (0, 0));
    assert_eq!(loads_after(&[&memory_alone, &rule_alone]), (1, 1));
    assert_eq!(loads_after(&[&rule_alone, &memory_alone]), (1, 1));
}

#[test]
fn a_rule_unlocks_a_promotion() {
    let source = CHAIN.replace("%sum = add %again,", "%sum = add %either,");
    let folder =
        Folder::with(&[("a.eir", &source), ("mine.rules", "mine: (add (or ?a ?b) (and ?a ?b)) => (add ?a ?b)")]);
    assert_eq!(count(&stdout(&mut folder.eggress("opt a.eir --passes promote")), "slot"), 1);
    assert_eq!(count(&stdout(&mut folder.eggress("opt a.eir --passes promote --rules mine.rules")), "slot"), 0);
}

#[test]
fn rules_match_instructions_and_arguments() {
    let source = "declare @g(i16)
        func @f(%x: i64, %half: i16) -> i64 { %more = add %half, 1 \n call @g(%more) \n %y = add %x, 1 \n return %y }
        func @times(%x: i64) -> i64 { %y = mul %x, 11 \n return %y }";
    let rules = "signed: (widen:xlen ?x:i16) => (sext ?x)
        eleven: (rv.mul ?x 11) => (rv.add (rv.slli ?x 3) (rv.add (rv.slli ?x 1) ?x))
        successor: (rv.addi ?x 1) => (rv.sub ?x -1)";
    let folder = Folder::with(&[("a.eir", source), ("mine.rules", rules)]);
    let stats = notes(&folder, "compile a.eir --rules mine.rules --stats");
    assert!(["signed 1", "eleven 1", "successor"].iter().all(|rule| stats.contains(rule)), "{stats}");
    assert!(stdout(&mut folder.eggress("compile a.eir --rules mine.rules")).contains("\tsrai\t"));
}

#[test]
fn a_rule_that_counts_on_a_promise_lends_it_to_no_other_value() {
    let source = "global @out: i64 = 0
        func @f(%a: i32, %b: i32, %unused: i1) -> i1 {
        %narrow = add_nsw %a, %b \n %promised: i64 = sext %narrow
        %wide_a: i64 = sext %a \n %wide_b: i64 = sext %b \n %exact = add %wide_a, %wide_b
        %result = select %unused, %promised, %exact \n store @out, %result
        %small = slt %exact, 2147483648 \n return %small }";
    let rule = "widened: (sext:i64 (add_nsw ?a:i32 ?b)) => (add (sext ?a) (sext ?b))";
    let folder = Folder::with(&[("a.eir", source), ("mine.rules", rule)]);
    assert!(notes(&folder, "compile a.eir --rules mine.rules --stats").contains("widened"));
    let result = stdout(&mut folder.eggress("run a.eir --rules mine.rules --entry f 2147483647 1 0"));
    assert!(result.split_whitespace().take(2).eq(["result", "0"]), "{result}");
}

/// Sound rules of each family, most of which only add forms.
const BUSY_RULES: &str = "
    low-part: (load (store ?m ?p ?v:int) ?p) => (trunc ?v)
    same-bits: (load (store ?m ?p ?v) ?p) => (bitcast ?v)
    halves: (load:i32 ?m ?p) => (or (zext (load:i16 ?m ?p)) (shl (zext (load:i16 ?m (add ?p 2))) 16))
    into-phi: (xor (phi ?x) #c) => (phi (xor ?x #c))
    signed: (widen:xlen ?x) => (sext ?x)
    wrapping: (add_nsw ?a ?b) => (add ?a ?b)
    masked: (shl:i32 ?x ?n) => (shl ?x (and ?n 31))
    as-slice: (trunc ?x) => (slice ?x 0)
    negated: (rv.sub ?a ?b) => (add ?a (add (xor ?b -1) 1))";

#[test]
fn random_programs_keep_their_meaning_under_own_rules_and_optimal_extraction() {
    let (mut ruled, mut optimal) = (Options::default(), Options::default());
    ruled.rewrite.rules = parse_rules(BUSY_RULES).unwrap();
    optimal.rewrite.parts.extractor = Some(Arc::new(IlpExtractor::default()));
    for (cases, options) in [(300, ruled), (100, optimal)] {
        let test = |case: &Case| equivalence::check(case, &options, &run_pass);
        let outcome = search(cases, 1, equivalence::PROGRAM_SIZE, TypedProgram::build, test);
        assert!(
            outcome.unwrap_or_else(|found| panic!("{}\n{}", found.failure, found.case.module)).discarded() < cases / 10
        );
    }
}

/// Holds the integer program against every combination of choices.
struct Exhaustive;

impl Extractor for Exhaustive {
    fn extract(&self, problem: &Problem) -> Result<Extracted, String> {
        let found = IlpExtractor::default().extract(problem)?;
        let sizes: Vec<usize> = problem.classes.iter().map(|class| class.candidates.len()).collect();
        let combinations = sizes.iter().try_fold(1usize, |all, &size| all.checked_mul(size)).filter(|&all| all <= 2000);
        for mut number in 0..combinations.unwrap_or(0) {
            let choices: Vec<usize> = sizes.iter().map(|size| (number % size, number /= size).0).collect();
            if problem.order(&choices).is_ok() && problem.cost(&choices) < problem.cost(&found.choices) * 0.9999 {
                return Err(format!("{choices:?} is cheaper than {:?}", found.choices));
            }
        }
        Ok(found)
    }
}

#[test]
fn no_choices_are_cheaper_than_the_optimal_ones() {
    let mut options = Options::default();
    options.rewrite.parts.extractor = Some(Arc::new(Exhaustive));
    let mut gains = 0;
    for seed in 0..150 {
        let program: TypedProgram = quickcheck::Arbitrary::arbitrary(&mut quickcheck::Gen::from_size_and_seed(3, seed));
        let report = run_passes(&mut program.build().module, &Pass::ALL[..=Pass::Select as usize], &options).unwrap();
        for graphs in report.functions.iter().flat_map(|function| function.rewriting.graphs.values()) {
            assert!(graphs.cost <= graphs.usual_cost * 1.0001, "{graphs:?}");
            gains += usize::from(graphs.cost < graphs.usual_cost * 0.9999);
        }
    }
    assert!(gains > 0);
}

#[test]
fn an_extractor_that_gives_no_solution_is_refused() {
    struct Careless;
    impl Extractor for Careless {
        fn extract(&self, _: &Problem) -> Result<Extracted, String> {
            Ok(Extracted { choices: Vec::new(), is_optimal: true })
        }
    }
    let mut options = Options::default();
    options.rewrite.parts.extractor = Some(Arc::new(Careless));
    let error = compile(text::parse(SLOT.as_bytes()).unwrap(), &options).err().unwrap();
    assert!(!error.is_internal() && error.to_string().contains("one candidate for each class"), "{error}");
}

const SCALED: (&str, &str) =
    ("a.eir", "func @f(%x: i64, %y: i64) -> i64 { %scaled = mul %x, 8 \n %sum = add %scaled, %y \n return %sum }");

#[test]
fn the_graph_is_written_for_other_extractors() {
    let graph: Value =
        serde_json::from_str(&stdout(&mut Folder::with(&[SCALED]).eggress("compile a.eir --emit egraph"))).unwrap();
    let nodes = graph["nodes"].as_object().unwrap();
    let [product, shift] = ["mul : i64", "shl : i64"].map(|op| nodes.values().find(|node| node["op"] == op).unwrap());
    assert!(product["eclass"] == shift["eclass"] && product["cost"].as_f64() > shift["cost"].as_f64());
    let mut children = nodes.values().flat_map(|node| node["children"].as_array().unwrap());
    assert!(children.all(|child| nodes.contains_key(child.as_str().unwrap())));
    assert_eq!(graph["root_eclasses"].as_array().unwrap().len(), 1);
}

#[test]
fn the_drawing_has_a_legend_names_costs_and_choices() {
    let dot = stdout(&mut Folder::with(&[SCALED]).eggress("compile a.eir --emit dot"));
    let line =
        |label: &str| dot.lines().find(|line| line.contains(label)).unwrap_or_else(|| panic!("no {label} in {dot}"));
    assert!(line("shl : i64\\ncost 1.00").contains("filled") && !line("mul : i64\\ncost").contains("filled"));
    assert!(line("Legend").contains("cluster") && line("%scaled").contains("cluster"));
}

#[test]
fn the_explanation_leads_from_a_value_to_its_instruction() {
    let explanation = notes(&Folder::with(&[SCALED]), "compile a.eir --explain --march rv64gc");
    let story =
        "optimize mul-power: mul : i64 => shl : i64 select rv.slli: shl : i64 => rv.slli : i64 gives %2 = slli %0, 3";
    assert!(explanation.contains(story) && explanation.contains("%scaled"), "{explanation}");
}

#[test]
fn the_figures_say_which_limit_stopped_the_rules() {
    let folder = Folder::with(&[SCALED]);
    let stops = |flags: &str| {
        let stats = notes(&folder, &format!("opt a.eir --passes optimize --stats {flags}"));
        stats.split("node-limit optimize ").nth(1).unwrap().split(' ').skip(3).take(3).collect::<Vec<_>>().join(" ")
    };
    assert_eq!([stops(""), stops("--egraph-iterations 1"), stops("--egraph-nodes 2")], ["1 0 0", "0 1 0", "0 0 1"]);
}
