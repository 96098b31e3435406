//! The commands of `docs/experiments.md`, in their order.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use crate::common::{Folder, path, stdout};
use crate::slurm::Cluster;

#[test]
fn the_walk_leads_to_a_table() {
    let (folder, cluster) = (Folder::with(&[]), Cluster::start());
    std::os::unix::fs::symlink(path("suites"), folder.at("suites")).unwrap();
    let ours = Path::new(env!("CARGO_BIN_EXE_eggress")).parent().unwrap();
    let search = format!("{}:{}", ours.display(), env::var("PATH").unwrap());

    let page = fs::read_to_string(path("docs/experiments.md")).unwrap();
    let mut manifest = String::new();
    for (language, text) in page.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        match language {
            "toml" => {
                manifest += text;
                fs::write(folder.at("paper.toml"), &manifest).unwrap();
            }
            "sh" => {
                let mut shell = Command::new("sh");
                stdout(cluster.aim(&mut shell).args(["-ec", text]).env("PATH", &search).current_dir(folder.at("")));
            }
            "latex" => {
                let inputs: Vec<_> = text.split("\\input{").skip(1).filter_map(|rest| rest.split('}').next()).collect();
                assert!(!inputs.is_empty() && inputs.iter().all(|name| folder.read(name).contains("\\bottomrule")));
            }
            _ => {}
        }
    }
    assert!(folder.read("results/cycles.tex").contains("geomean & "));
    assert!(folder.at("results/cycles-by-regs.svg").exists());
}
