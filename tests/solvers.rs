//! Other solvers, through `--solver` and through files.

mod common;

use std::fs;
use std::process::Command;

use common::{Folder, failure, stdout};
use serde_json::Value;

/// Twelve values across a call, in a loop.
fn folder() -> Folder {
    let each = |line: &dyn Fn(usize) -> String| (0..12).map(line).collect::<String>();
    let loads = each(&|index| format!("%v{index} = ld %p, {}\n", 8 * index));
    let stores = each(&|index| format!("sd %v{index}, %p, {}\n", 8 * index));
    let text = format!(
        "machine @f {{\n%p fixed(a0) = receive\nj ^loop\n^loop:\n{loads}call @g clobbers(caller_saved)\n{stores}\
         branch %v0, zero, bne, ^back weight(9), ^exit weight(1)\n^back: j ^loop\n^exit: ret\n}}"
    );
    Folder::with(&[("a.eir", &text)])
}

fn report(folder: &Folder, options: &str) -> Value {
    let text = stdout(&mut folder.eggress(&format!("compile a.eir -o a.s --report - {options}")));
    serde_json::from_str::<Value>(&text).unwrap()["functions"][0].take()
}

fn is_near(a: &Value, b: &Value) -> bool {
    (a.as_f64().unwrap() - b.as_f64().unwrap()).abs() < 1e-4
}

#[test]
fn cbc_and_the_unreduced_model_prove_the_same_optimum() {
    let folder = folder();
    let usual = report(&folder, "");
    assert!(is_near(&usual["emitted"], &usual["objective"]), "{usual}");
    for options in ["--solver cbc", "--model exact", "--model exact --solver cbc"] {
        let other = report(&folder, options);
        assert!(other["status"] == "optimal" && other["model"] == "exact" && other["bound_of"] == "exact", "{other}");
        assert!(is_near(&other["objective"], &usual["objective"]), "{other}");
    }
    let greedy = report(&folder, "--allocator greedy");
    assert!(greedy["status"] == "greedy" && greedy["model"].is_null(), "{greedy}");
}

#[test]
fn a_missing_solver_is_named() {
    let (status, message) = failure(folder().eggress("compile a.eir --solver cbc").env("PATH", ""));
    assert!(status == 1 && message.contains("the solver cbc failed"), "{message}");
}

#[test]
fn a_solution_from_outside_is_checked_and_emitted() {
    let folder = folder();
    stdout(&mut folder.eggress("compile a.eir --emit lp -o models"));
    let model = folder.read("models/0-f.placement.int.lp");
    let solve = |model: &str| {
        fs::write(folder.at("edited.lp"), model).unwrap();
        stdout(
            Command::new("cbc").arg(folder.at("edited.lp")).args(["solve", "solution"]).arg(folder.at("models/f.sol")),
        );
    };
    solve(&model);
    let (usual, same) = (report(&folder, ""), report(&folder, "--solution models"));
    assert!(same["status"] == "optimal" && is_near(&same["objective"], &usual["objective"]), "{same}");

    // A row of the user's own makes it costlier, and the report shows the gap.
    solve(&model.replace("Subject To\n", "Subject To\n few: k_zone0 <= 2\n"));
    let limited = report(&folder, "--solution models/f.sol");
    assert!(limited["status"] == "feasible" && limited["saved"] == 3, "{limited}");
    assert!(is_near(&limited["bound"], &usual["objective"]), "{limited}");

    let solution = folder.read("models/f.sol");
    let without_saves: Vec<&str> = solution.lines().filter(|line| !line.contains("k_zone0")).collect();
    fs::write(folder.at("broken.sol"), without_saves.join("\n")).unwrap();
    fs::write(folder.at("empty.sol"), "Infeasible\n").unwrap();
    for (options, cause) in [
        ("--solution broken.sol", "breaks the model's row"),
        ("--solution empty.sol", "sets no variable"),
        ("--solution models/f.sol --regs 9", "solves no placement model"),
        ("--solution models/f.sol --allocator greedy", "greedy"),
    ] {
        let (status, message) = failure(&mut folder.eggress(&format!("compile a.eir {options}")));
        assert!(status == 1 && message.contains(cause), "{options}: {message}");
    }
}
