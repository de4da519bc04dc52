//! Protobuf, with a client's message counted before it is decoded. An empty entry of a list takes two bytes to send and
//! up to a hundred to hold, so a limit on bytes is not enough.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::LazyLock;

use bytes::Buf;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};
use prost::{DecodeError, Message, Name};
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{FieldDescriptorProto, FileDescriptorSet};
use tonic::Status;
use tonic::codec::{Codec, DecodeBuf, Decoder};
use tonic_prost::{ProstCodec, ProstEncoder};

use crate::proto::DESCRIPTORS;

/// In all the lists of one request together.
const MOST_ENTRIES: usize = 1 << 20;

/// The fields of each message, by its name.
static SCHEMA: LazyLock<HashMap<String, Vec<FieldDescriptorProto>>> = LazyLock::new(|| {
    let files = FileDescriptorSet::decode(DESCRIPTORS)
        .expect("the build wrote them")
        .file;
    files
        .into_iter()
        .flat_map(|file| file.message_type)
        .map(|message| (message.name().into(), message.field))
        .collect()
});

/// The entries of a message's lists, and of those in its messages. No message holds its own type, so this ends.
fn entries(name: &str, mut bytes: &[u8]) -> Result<usize, DecodeError> {
    let fields = &SCHEMA[name.rsplit('.').next().unwrap_or(name)];
    let mut count = 0;
    while !bytes.is_empty() && count <= MOST_ENTRIES {
        let (number, wire_type) = decode_key(&mut bytes)?;
        let mut body = bytes;
        skip_field(wire_type, number, &mut bytes, DecodeContext::default())?;
        let Some(field) = fields.iter().find(|field| field.number() as u32 == number) else {
            continue;
        };
        count += usize::from(field.label() == Label::Repeated);
        if wire_type == WireType::LengthDelimited {
            let length = decode_varint(&mut body)? as usize;
            count += match field.r#type() {
                Type::Message => entries(field.type_name(), &body[..length])?,
                Type::String | Type::Bytes => 0,
                // Packed numbers each end in a byte without the top bit.
                _ => body[..length].iter().filter(|&&byte| byte < 0x80).count(),
            };
        }
    }
    Ok(count)
}

/// Answers are not counted: a client trusts its parties, and a listing is as long as the store.
pub fn decode<T: Message + Name + Default>(message: impl Buf) -> Result<T, Status> {
    let malformed = |error: DecodeError| Status::invalid_argument(error.to_string());
    if T::NAME.ends_with("Request") && entries(T::NAME, message.chunk()).map_err(malformed)? > MOST_ENTRIES {
        return Err(Status::out_of_range(format!(
            "the request is past the limit of {MOST_ENTRIES} list entries"
        )));
    }
    T::decode(message).map_err(malformed)
}

/// Writes `T` and reads `U`.
pub struct Counting<T, U>(PhantomData<(T, U)>);

impl<T, U> Default for Counting<T, U> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Message + 'static, U: Message + Name + Default + 'static> Codec for Counting<T, U> {
    type Encode = T;
    type Decode = U;
    type Encoder = ProstEncoder<T>;
    type Decoder = Self;

    fn encoder(&mut self) -> Self::Encoder {
        ProstCodec::<T, U>::new().encoder()
    }

    fn decoder(&mut self) -> Self {
        Self::default()
    }
}

impl<T, U: Message + Name + Default> Decoder for Counting<T, U> {
    type Item = U;
    type Error = Status;

    fn decode(&mut self, message: &mut DecodeBuf) -> Result<Option<U>, Status> {
        decode(message.copy_to_bytes(message.remaining())).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::{AllowRequest, Binding, Program};

    #[test]
    fn entries_are_counted_at_any_depth_and_text_is_not() {
        let request = |flags| AllowRequest {
            program: Some(Program {
                text: "\n\0".repeat(MOST_ENTRIES),
                secret: vec![true; flags],
                ..Program::default()
            }),
            bindings: vec![Binding::default(); MOST_ENTRIES / 2],
            ..AllowRequest::default()
        };
        let read = |flags| decode::<AllowRequest>(&request(flags).encode_to_vec()[..]);
        assert!(read(100).unwrap() == request(100));
        assert_eq!(
            read(MOST_ENTRIES / 2 + 1).err().map(|status| status.code()),
            Some(tonic::Code::OutOfRange)
        );
    }
}
