//! Small variables are reached from one base.

mod common;

use common::{Folder, emulate, stdout};

const SOURCE: &str = r#"
    char flag; static long count; short pair[2]; int preset = 5; double scale = 1.5; int *pointer = &preset;
    __attribute__((weak)) int replaceable; __attribute__((section("mine"))) int placed; _Thread_local int own;
    __attribute__((aligned(64))) int wide; char large[5000];
    __attribute__((noinline)) void step(void) { flag ^= 1, count += pair[1]++, preset += flag, scale *= 2, ++*pointer; }
    __attribute__((noinline)) void rest(void) { replaceable++, placed++, own++, wide++, large[count]++; }
"#;

const OTHER: &str = r#"
    extern char flag; extern short pair[2]; extern int preset; extern double scale; void step(void), rest(void);
    int printf(const char *, ...);
    int main(void) { step(), step(), rest(), step(); printf("%d %d %d %g", flag, pair[1], preset, scale); }
"#;

/// The names that are defined as places in a pool.
fn pooled(flags: &str) -> Vec<String> {
    let assembly = stdout(&mut Folder::with(&[("a.c", SOURCE)]).eggress(&format!("compile a.c {flags}")));
    let name = |line: &str| Some(line.strip_prefix("\t.set\t")?.split_once(", .L.pool")?.0.to_owned());
    let mut names: Vec<String> = assembly.lines().filter_map(name).collect();
    names.sort();
    names
}

#[test]
fn only_variables_that_nothing_else_places_are_pooled() {
    assert_eq!(pooled("-- -msmall-data-limit=0"), ["count", "flag", "pair", "pointer", "preset", "scale"]);
    assert_eq!(pooled("-- -msmall-data-limit=0 -fPIC"), [""; 0]);
    for flags in ["--data-sections", "--disable pool", "--effort fast", "-- -fdata-sections"] {
        assert_eq!(pooled(flags), [""; 0], "{flags}");
    }
}

#[test]
fn other_files_still_find_them() {
    let folder = Folder::with(&[("a.c", SOURCE), ("b.c", OTHER)]);
    stdout(&mut folder.eggress("cc -O2 -msmall-data-limit=0 a.c b.c -o program"));
    assert_eq!(emulate(&folder.at("program")), "1 3 10 12");
}
