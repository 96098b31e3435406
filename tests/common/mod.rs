//! What the integration tests share. A missing tool fails a test; nothing is skipped.

#![allow(dead_code, reason = "each test binary uses a part")]

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use eggress::ir::target::Target;
use eggress::platform::Platform;
use eggress::toolchain::{Tool, capture};

pub fn eggress() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_eggress"));
    command.env_remove("EGGRESS_FLAGS");
    command
}

pub fn tool(tool: Tool) -> Command {
    tool.command().unwrap_or_else(|error| panic!("{error}"))
}

/// Another of LLVM's tools, from the folder that `llc` is really in.
pub fn llvm_tool(name: &str) -> Command {
    let llc = Tool::Llc.path().unwrap_or_else(|error| panic!("{error}"));
    Command::new(llc.canonicalize().unwrap().with_file_name(name))
}

/// The standard output of a command that must succeed.
pub fn stdout(command: &mut Command) -> String {
    let output = capture(command).unwrap_or_else(|error| panic!("{command:?}\n{error}"));
    String::from_utf8_lossy(&output).into()
}

/// The exit status and standard error of a command that must fail, and write nothing to standard output.
pub fn failure(command: &mut Command) -> (i32, String) {
    let output = command.output().unwrap();
    assert!(output.stdout.is_empty());
    (output.status.code().expect("no signal ends eggress"), String::from_utf8_lossy(&output.stderr).into())
}

/// Runs a RISC-V program that must succeed, and gives its output. `timeout` turns a hang into a failure.
pub fn emulate(program: &Path) -> String {
    emulate_on(Target::default(), program)
}

/// Has clang make `program` of these sources, assembly files, objects and flags, and runs it.
pub fn link_and_run(target: Target, inputs: &[impl AsRef<OsStr>], program: &Path) -> String {
    stdout(&mut Platform(target).linker(Tool::Clang, inputs, program).unwrap_or_else(|error| panic!("{error}")));
    emulate_on(target, program)
}

pub fn emulate_on(target: Target, program: &Path) -> String {
    let qemu = Platform(target).emulator().unwrap_or_else(|error| panic!("{error}"));
    let folder = program.parent().expect("the program is in a folder");
    stdout(
        Command::new("timeout")
            .arg("120")
            .arg(qemu.get_program())
            .args(qemu.get_args())
            .arg(program)
            .current_dir(folder),
    )
}

/// A path within the repository.
pub fn path(relative: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// The files in a folder of the repository, in order.
pub fn files(folder: &str) -> Vec<PathBuf> {
    let mut files: Vec<_> = fs::read_dir(path(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

/// The files `NAME.gcc.*` beside a test program, which another compiler compiles.
pub fn companions(source: &Path) -> Vec<PathBuf> {
    let prefix = format!("{}.gcc.", source.file_stem().unwrap().display());
    let beside = fs::read_dir(source.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    beside.filter(|path| name(path).starts_with(&prefix)).collect()
}

pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).expect("test files have plain names")
}

/// The words after `// key:` or `; key:` at the start of a line.
pub fn directive(path: &Path, key: &str) -> Vec<String> {
    let text = String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned();
    let comments = text.lines().filter_map(|line| line.strip_prefix("// ").or(line.strip_prefix("; ")));
    let values = comments.filter_map(|comment| comment.strip_prefix(key)?.strip_prefix(':'));
    values.flat_map(str::split_whitespace).map(String::from).collect()
}

/// Each `eir` block of the reference page, as a file.
pub fn documented_examples(test: &str) -> Vec<PathBuf> {
    let (page, folder) =
        (fs::read_to_string(path("docs/eir.md")).unwrap(), Path::new(env!("CARGO_TARGET_TMPDIR")).join(test));
    fs::create_dir_all(&folder).unwrap();
    let write = |(index, rest): (usize, &str)| {
        let file = folder.join(format!("docs-{index}.eir"));
        fs::write(&file, rest.split("```").next().unwrap()).unwrap();
        file
    };
    page.split("```eir\n").enumerate().skip(1).map(write).collect()
}

/// A scratch folder, in which commands run.
pub struct Folder(tempfile::TempDir);

impl Folder {
    /// With these names and contents.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| fs::write(folder.at(name), text).unwrap());
        folder
    }

    pub fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Of the files in it, in order.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(&self.0).unwrap();
        let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().display().to_string()).collect();
        names.sort();
        names
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.at(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The arguments are split at spaces.
    pub fn eggress(&self, arguments: &str) -> Command {
        let mut command = eggress();
        command.args(arguments.split_whitespace()).current_dir(&self.0);
        command
    }
}
