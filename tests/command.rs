//! Runs the command in a scratch folder.

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub const PRODUCT: &str = r#"func.func @main(%w: tensor<3xf32> loc("w"), %x: tensor<3xf32> loc("x")) -> tensor<3xf32> {
  %0 = stablehlo.multiply %w, %x : tensor<3xf32> loc("model.py":12:4)
  %bias = stablehlo.constant dense<0.5> : tensor<3xf32>
  %1 = stablehlo.add %0, %bias : tensor<3xf32>
  return %1 : tensor<3xf32>
}"#;

/// Squares its first argument as often as its second, which must be public, says.
pub const LOOP: &str = r#"func.func @main(%w: tensor<3xf32> loc("w"), %n: tensor<i32> loc("n")) -> tensor<3xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %r:2 = stablehlo.while(%i = %zero, %x = %w) : tensor<i32>, tensor<3xf32>
   cond {
    %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %square = stablehlo.multiply %x, %x : tensor<3xf32>
    stablehlo.return %next, %square : tensor<i32>, tensor<3xf32>
  }
  return %r#1 : tensor<3xf32>
}"#;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

pub struct Folder {
    folder: TempDir,
    is_capped: bool,
}

impl Folder {
    /// It starts with `product.mlir`, `loop.mlir`, `w.csv`, `x.csv` and the digits example.
    pub fn new() -> Self {
        let folder = Self {
            folder: TempDir::new().unwrap(),
            is_capped: false,
        };
        for (name, text) in [
            ("product.mlir", PRODUCT),
            ("loop.mlir", LOOP),
            ("w.csv", "1.5,-2,4\n"),
            ("x.csv", "2,3,0.25\n"),
        ] {
            folder.write(name, text);
        }
        std::os::unix::fs::symlink(repository().join("examples/digits"), folder.path("digits")).unwrap();
        folder
    }

    /// Its processes may each have 1 GiB.
    pub fn capped() -> Self {
        Self {
            is_capped: true,
            ..Self::new()
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn edit(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} lacks {old}");
        self.write(name, self.read(name).replace(old, new));
    }

    /// The arguments are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new("sh");
        let cap = if self.is_capped { "ulimit -d 1048576 && " } else { "" };
        command.args(["-c", &format!(r#"{cap}exec "$0" "$@""#), env!("CARGO_BIN_EXE_tallix")]);
        command
            .current_dir(self.folder.path())
            .args(arguments.split(' ').filter(|argument| !argument.is_empty()));
        command
    }

    /// The exit status, standard output and standard error.
    pub fn try_run(&self, arguments: &str) -> (i32, String, String) {
        let output = self.command(arguments).output().unwrap();
        (
            output.status.code().unwrap_or(-1),
            String::from_utf8(output.stdout).unwrap(),
            String::from_utf8(output.stderr).unwrap(),
        )
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> String {
        let (status, output, errors) = self.try_run(arguments);
        assert_eq!(status, 0, "{arguments}: {errors}");
        output.trim_end().into()
    }

    #[track_caller]
    pub fn fails(&self, arguments: &str, expected_status: i32, words: &[&str]) {
        let (status, output, errors) = self.try_run(arguments);
        let said = output + &errors;
        assert!(
            status == expected_status && words.iter().all(|word| said.contains(word)),
            "{arguments}: status {status}: {said}"
        );
    }
}
