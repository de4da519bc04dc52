fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=../../proto");
    let descriptors = protox::compile(["tallix/v1/tallix.proto"], ["../../proto"])?;
    let with_shares = ["Input", "Output", "Frame"].map(|message| format!(".tallix.v1.{message}"));
    Ok(tonic_prost_build::configure().bytes(".").skip_debug(with_shares).compile_fds(descriptors)?)
}
