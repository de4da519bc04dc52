//! Tensors in files.

mod destination;
mod format;
mod input;
mod numpy;
mod output;
mod safetensors;
mod table;

pub use self::destination::Destination;
pub use self::input::{Input, read_input, safetensors_file, table_name};
pub use self::output::Output;
pub use self::table::Expected;
