use std::path::PathBuf;

use prost::Message;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto");
    let descriptors = protox::compile(["tallix/v1/tallix.proto"], ["../../proto"])?;
    std::fs::write(PathBuf::from(std::env::var("OUT_DIR")?).join("descriptors.bin"), descriptors.encode_to_vec())?;
    let with_secrets =
        ["Input", "Output", "Frame", "InputCheck", "FilePiece"].map(|message| format!(".tallix.v1.{message}"));
    Ok(tonic_prost_build::configure().bytes(".").skip_debug(with_secrets).compile_fds(descriptors)?)
}
