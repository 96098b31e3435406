//! `eggress diff`.

use std::fs;

use crate::common::{Folder, failure, path, stdout};

/// `SLOW` plants a division in the second loop of `mix`, which is neither the hottest loop nor the hottest function.
const PLANTED: &str = r#"volatile unsigned one = 1, data[1000];
__attribute__((noinline)) void stir(void) {
    for (int i = 0; i < 100000; i++) data[i % 1000] += i;
}
__attribute__((noinline)) void mix(void) {
    for (int i = 0; i < 30000; i++) data[i & 511] ^= i;
    for (int i = 0; i < 1000; i++) {
        unsigned word = data[i] + 7;
        if (SLOW) word /= one;
        data[i] = word;
    }
}
int main(void) { stir(); mix(); }
"#;

/// The first word of the line after the one that starts so.
fn first_under<'a>(text: &'a str, start: &str) -> &'a str {
    text.lines().skip_while(|line| !line.starts_with(start)).nth(1).and_then(|line| line.split(' ').next()).expect(text)
}

#[test]
fn a_planted_slowdown_comes_first() {
    let config = |name, slow| format!("[[config]]\nname = '{name}'\nflags = ['-DSLOW={slow}']\n");
    let manifest = config("fast", 0) + &config("slow", 1);
    let suite = Folder::with(&[("planted.c", PLANTED), ("calm.c", "int main(void) {}"), ("suite.toml", &manifest)]);
    stdout(&mut suite.eggress("batch . --out out"));
    fs::write(suite.at("suite.toml"), config("fast", 1)).unwrap();
    stdout(&mut suite.eggress("batch . --out later"));

    for command in ["diff out --html why.html", "diff out later"] {
        let text = stdout(&mut suite.eggress(command));
        assert_eq!([first_under(&text, "estimated cycles"), first_under(&text, "function")], ["planted", "mix"]);
        let block = text.split("\n\n").find(|part| part.contains(", the block at ")).expect(&text);
        assert!(block.starts_with("mix, ") && block.contains("planted.c:9  if (SLOW) word /= one;"), "{text}");
        let (left, right): (String, String) = block.lines().filter_map(|line| line.split_once('|')).unzip();
        assert!(left.contains("runs") && !left.contains("div") && right.contains("9  divuw"), "{text}");
        assert!(text.lines().any(|line| line.starts_with("divide") && line.ends_with("+1,000")), "{text}");
    }
    assert!(suite.read("why.html").contains("if (SLOW) word /= one;"));
    assert!(failure(&mut suite.eggress("diff out --to quick")).1.contains("it has `fast`, `slow`"));
    assert!(failure(&mut suite.eggress("diff out --function nosuch")).1.contains("that runs `nosuch`"));
}

#[test]
fn spills_are_marked_in_both_compilers_code() {
    let chacha = fs::read_to_string(path("suites/kernels/chacha.c")).unwrap();
    let config = |name| format!("[[config]]\nname = '{name}'\ncompiler = '{name}'\nsweep = {{ regs = [8] }}\n");
    let suite = Folder::with(&[("chacha.c", &chacha), ("suite.toml", &(config("llc") + &config("eggress")))]);
    stdout(&mut suite.eggress("batch . --out out --core none"));
    let text = stdout(&mut suite.eggress("diff out --by stack"));
    for side in [0, 1] {
        let lines = || text.lines().filter_map(|line| line.split('|').nth(side)).map(str::trim);
        for (role, access) in [("spill", " s"), ("reload", " l")] {
            let marked: Vec<_> = lines()
                .filter(|line| line.ends_with(role) && !line.starts_with("and "))
                .map(|line| format!(" {line}"))
                .collect();
            assert!(
                !marked.is_empty() && marked.iter().all(|line| line.contains(access) && line.contains("(sp)")),
                "{text}"
            );
        }
    }
}
